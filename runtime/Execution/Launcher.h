// A session's queue, with the rules for how much work may wait in it, and the
// record of what each step did.

#pragma once

#include "runtime/Execution/Plan.h"

namespace tilewright {

/// The sums over each time that a step ran.
struct StepWork {
  double seconds = 0;
  double flops = 0;
  /// Counting each operand once.
  double bytes = 0;
};

class Launcher {
public:
  Launcher(const Device &device, Profiling profiling)
      : owned(device.createQueue(profiling)),
        isProfiled(profiling == Profiling::On) {}

  /// Before a run of a program that has so many steps.
  void begin(std::size_t steps);

  /// For copies, which finish() then waits for.
  Queue &queue() {
    isBusy = true;
    return *owned;
  }
  void launch(std::size_t step, const Dispatches &dispatches, const Plan &plan);
  /// Waits for whatever is queued.
  void finish();
  /// Whether so much is queued that a loop had better wait.
  bool isFull() const { return launches > maxQueuedLaunches; }

  /// Of the latest run. Empty without profiling.
  std::span<const StepWork> work() const { return steps; }

private:
  static constexpr std::size_t maxQueuedLaunches = 2048;

  std::unique_ptr<Queue> owned;
  bool isProfiled;
  bool isBusy = false;
  std::size_t launches = 0;
  std::uint64_t batchedFlops = 0;
  /// With profiling, the step of each queued launch.
  std::vector<std::size_t> queued;
  std::vector<StepWork> steps;
};

} // namespace tilewright
