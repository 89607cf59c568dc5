// Processes that build code for a worker, side by side, into its driver's cache
// on disk. A CPU's driver compiles on one core, for most of a trial's time.

#pragma once

#include "tuner/Measure/ChildProcess.h"
#include "tuner/Measure/Messages_generated.h"

namespace tilewright::tuner {

class Builders {
public:
  /// How many are worth starting on this machine.
  static std::size_t count();

  /// `cache` is the worker's folder, which must outlast the builders.
  Builders(std::filesystem::path program, const std::string &address,
           const std::filesystem::path &cache);

  /// Returns when all have finished or failed, so that nothing of theirs runs
  /// during a timing. The same holds if `watcher` throws.
  void build(const message::PrebuildT &request,
             const std::function<void()> &watcher);

private:
  std::filesystem::path program;
  message::OpenT open;
  /// Null until it is needed, and after a failure.
  std::vector<std::unique_ptr<ChildProcess>> processes{count()};
};

} // namespace tilewright::tuner
