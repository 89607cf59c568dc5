// While one iteration of a loop fits in a cache, the whole loop fetches each
// element once.

#include "compiler/Strategies/Direct/CacheTraffic.h"

#include "compiler/Target/Profile.h"

namespace mlir::tw {
namespace {

constexpr double prefetchedStreams = 32;

} // namespace

std::pair<double, double> ArrayUse::measure(const Spans &spans,
                                            double granule) const {
  SmallVector<std::pair<double, double>, 12> steps;
  double count = 1;
  std::optional<double> firstRun;
  for (unsigned loop : loops) {
    int64_t stride = isPacked ? 0 : index.typicalStride(loop);
    if (stride == 0)
      count *= spans[loop];
    else if (spans[loop] > 1)
      steps.emplace_back(std::abs(stride), spans[loop]);
  }
  llvm::sort(steps);
  double unit = 1;
  double length = isPacked ? 1 : granule;
  for (auto [stride, span] : steps) {
    if (stride <= unit * length) {
      length += (span - 1) * stride / unit;
      continue;
    }
    count *= length;
    firstRun = firstRun.value_or(length);
    std::tie(unit, length) = std::pair(stride, span);
  }
  return {count * length, firstRun.value_or(length)};
}

/// Each array's bytes count `weights` times, or else once.
double CacheTraffic::footprintBytes(const Spans &spans,
                                    ArrayRef<double> weights) const {
  double bytes = 0;
  for (auto [number, array] : llvm::enumerate(llvm::make_second_range(arrays)))
    bytes += (weights.empty() ? 1 : weights[number]) * array.elementBytes *
             array.footprint(spans, cacheLineBytes / array.elementBytes);
  return bytes;
}

/// For each array, how much more its bytes cost for coming in short runs.
/// Prefetchers follow a tile's runs through the next loop, if they are few
/// enough.
SmallVector<double> CacheTraffic::runWeights(double startBytes) const {
  Spans streamed = tile;
  if (!nest.empty())
    streamed[nest.front().first] *= nest.front().second;
  double streams = 0;
  for (const auto &[read, array] : arrays)
    streams += array.footprint(tile, 1) / array.run(tile, 1);
  double lost = std::clamp(streams / prefetchedStreams - 1, 0.0, 1.0);
  SmallVector<double> weights;
  for (const auto &[read, array] : arrays) {
    double line = cacheLineBytes / array.elementBytes;
    weights.push_back(1 + startBytes / array.elementBytes *
                              (lost / array.run(tile, line) +
                               (1 - lost) / array.run(streamed, line)));
  }
  return weights;
}

double CacheTraffic::into(double capacity, double startBytes) const {
  SmallVector<double> weights;
  if (startBytes != 0)
    weights = runWeights(startBytes);
  Spans spans = tile;
  double repeats = tileRuns;
  double total = footprintBytes(spans, weights) * repeats;
  // The share of reuse that survives falls as a footprint nears the capacity.
  double kept = 1;
  double before = total;
  for (auto [loop, trips] : nest) {
    kept =
        std::min(kept, std::clamp(1.5 - 1.25 * footprintBytes(spans) / capacity,
                                  0.0, 1.0));
    if (kept == 0)
      break;
    spans[loop] *= trips;
    repeats /= trips;
    double after = footprintBytes(spans, weights) * repeats;
    total -= kept * (std::exchange(before, after) - after);
  }
  return total;
}

} // namespace mlir::tw
