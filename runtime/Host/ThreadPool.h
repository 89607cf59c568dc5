// The threads that share a launch on the host. Launches follow each other
// within microseconds, so a thread waits in a loop for a moment before it
// sleeps.

#pragma once

#include "runtime/System/Process.h"

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tilewright::host {

/// One thread's memory for a kernel's own arrays, which would overflow a small
/// stack.
struct alignas(128) Workspace {
  static constexpr std::size_t capacity = std::size_t{2} << 20;

  static std::unique_ptr<Workspace> create() {
    return std::make_unique_for_overwrite<Workspace>();
  }

  std::byte bytes[capacity];
};

class ThreadPool {
public:
  using Work = std::function<void(std::uint32_t task, Workspace &)>;

  /// `threads` counts the caller of run(). Fewer start if the system refuses.
  explicit ThreadPool(unsigned threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;

  /// Calls `work` for each task below `count`, and returns when all are done.
  /// While the pool helps one caller, any other works alone, as does one in a
  /// forked process.
  void run(std::uint32_t count, const Work &work, Workspace &own);

private:
  /// The tasks that one thread has yet to begin, as the bits of a Stretch.
  struct alignas(128) Share {
    std::atomic<std::uint64_t> stretch = 0;
  };

  void drain(std::size_t thread, const Work &work, Workspace &workspace);
  bool steal(std::size_t thread);
  void help(std::size_t thread, Workspace &workspace);
  void announce();

  std::mutex inUse;
  /// The caller's is the first.
  std::vector<Share> shares;
  std::atomic<const Work *> current = nullptr;
  /// Rises with each job, and once more at the end.
  std::atomic<std::uint32_t> round = 0;
  /// The helpers that may be looking at `current`.
  std::atomic<std::uint32_t> present = 0;
  std::atomic<bool> isClosing = false;
  std::vector<std::thread> helpers;
  ForkWatch origin;
};

} // namespace tilewright::host
