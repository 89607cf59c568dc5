// Ends a batch before it could take long enough to meet a watchdog.

#include "runtime/Execution/Launcher.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tilewright {
namespace {

/// Steps that only move data take time too. A batch holds a gigabyte of them.
constexpr std::uint64_t flopsPerByte = 2;

} // namespace

void Launcher::begin(std::size_t steps) {
  batchedFlops = 0;
  queued.clear();
  if (isProfiled)
    this->steps.assign(steps, {});
}

void Launcher::launch(std::size_t step, const Dispatches &dispatches,
                      const Plan &plan) {
  const std::uint64_t flops = plan.sizesOf(step).flops;
  const std::vector<std::uint64_t> &operands = plan.operandsOf(step).bytes;
  const std::uint64_t bytes = std::reduce(operands.begin(), operands.end());
  const std::uint64_t work = std::max(flops, flopsPerByte * bytes);
  if (batchedFlops > 0 && batchedFlops + work > submissionFlops) {
    queue().flush();
    batchedFlops = 0;
  }
  batchedFlops += work;
  for (const auto &dispatch : dispatches)
    queue().launch(*dispatch);
  launches += dispatches.size();
  if (!isProfiled)
    return;
  queued.insert(queued.end(), dispatches.size(), step);

  steps[step].flops += static_cast<double>(flops);
  steps[step].bytes += static_cast<double>(bytes);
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
