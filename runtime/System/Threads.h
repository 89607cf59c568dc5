// Which cores a thread runs on, its stack, and how it sleeps.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tilewright {

/// The numbers of those that this thread may use; none if that is unknown.
std::vector<unsigned> allowedCores();

/// As many, or fewer if the process's container may not use all their time.
unsigned usableCoreCount();

/// Keeps this thread on one core, if the system allows it.
void pinThisThread(unsigned core);

/// As std::atomic's wait and notify_all, which in MinGW's library can miss a
/// notice. The sleep may end early.
void sleepWhileEqual(const std::atomic<std::uint32_t> &value,
                     std::uint32_t seen);
void wakeSleepers(std::atomic<std::uint32_t> &value);

/// While it lives, new threads get stacks of at least `bytes`, whatever
/// `ulimit -s` says. Only glibc has such a default to change.
class LeastStack {
public:
  explicit LeastStack(std::size_t bytes) : usual(changeDefault(bytes, true)) {}
  ~LeastStack() { changeDefault(usual, false); }
  LeastStack(const LeastStack &) = delete;
  LeastStack &operator=(const LeastStack &) = delete;

private:
  /// Returns what it was.
  static std::size_t changeDefault(std::size_t bytes, bool onlyUpwards);

  std::size_t usual;
};

} // namespace tilewright
