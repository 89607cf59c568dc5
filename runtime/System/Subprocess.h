// Starts other processes, and learns how they ended.

#pragma once

#include "runtime/System/Connection.h"

#include <filesystem>
#include <string>

namespace tilewright {

/// A program that a terminal's Ctrl-C does not reach, and that is killed at the
/// end, with any that it has started.
class Subprocess {
public:
  /// It finds `end` with Connection::toParent(), and prints to `log`. Throws a
  /// std::system_error if it cannot start.
  Subprocess(const std::filesystem::path &program, const Connection &end,
             const std::filesystem::path &log);
  ~Subprocess() { stop(); }
  Subprocess(const Subprocess &) = delete;
  Subprocess &operator=(const Subprocess &) = delete;

  /// Kills it, and says how it ended, as in "exited with status 1".
  std::string stop();

private:
  /// POSIX needs the first, and Windows the others.
  struct {
    std::int64_t group = 0;
    SystemHandle job;
    SystemHandle process;
  } child;
};

/// For such a program, in which crashes are expected: they leave no core file
/// and open no dialog. Interrupts are ignored in the threads that start later.
void expectCrashes();

/// Runs `program` in this one's place, with the same arguments. Throws a
/// std::system_error if it cannot start.
[[noreturn]] void becomeProgram(const std::filesystem::path &program,
                                char **argv);

struct Ending {
  /// In the system's own form.
  std::int64_t status;
  /// False if something outside the process is known to have ended it.
  bool mayBeCrash;
};

/// Returns nothing in a new child, which does not outlive this process, and
/// here returns once that has ended. On Windows the child gets to this call by
/// running the program again, so make it before any other work.
std::optional<Ending> continueInChild();

/// Memory that starts as zeros, and that those children share.
inline constexpr std::size_t sharedPageBytes = 4096;
void *sharedPage();

/// Ends this process in the same way.
[[noreturn]] void endAs(Ending ending);

} // namespace tilewright
