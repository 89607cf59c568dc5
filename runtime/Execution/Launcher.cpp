// Ends a batch before it could take long enough to meet a watchdog.

#include "runtime/Execution/Launcher.h"

#include <numeric>
#include <utility>

namespace tilewright {

void Launcher::begin(std::size_t steps) {
  batchedFlops = 0;
  queued.clear();
  if (isProfiled)
    this->steps.assign(steps, {});
}

void Launcher::launch(std::size_t step, const Dispatches &dispatches,
                      const Plan &plan) {
  const std::uint64_t flops = plan.sizesOf(step).flops;
  if (batchedFlops > 0 && batchedFlops + flops > submissionFlops) {
    queue().flush();
    batchedFlops = 0;
  }
  batchedFlops += flops;
  for (const auto &dispatch : dispatches)
    queue().launch(*dispatch);
  launches += dispatches.size();
  if (!isProfiled)
    return;
  queued.insert(queued.end(), dispatches.size(), step);
  const std::vector<std::uint64_t> &bytes = plan.operandsOf(step).bytes;
  steps[step].flops += static_cast<double>(flops);
  steps[step].bytes += std::accumulate(bytes.begin(), bytes.end(), 0.0);
}

void Launcher::finish() {
  if (!std::exchange(isBusy, false))
    return;
  launches = batchedFlops = 0;
  const std::vector<std::size_t> timed = std::exchange(queued, {});
  owned->finish();
  const std::span<const double> seconds = owned->launchSeconds();
  for (std::size_t i = 0; i < std::min(timed.size(), seconds.size()); ++i)
    steps[timed[i]].seconds += seconds[i];
}

} // namespace tilewright
