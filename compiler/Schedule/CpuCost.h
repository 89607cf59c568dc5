// Figures that are typical of recent CPU cores. Bandwidths are in bytes a
// cycle.

#pragma once

#include <algorithm>
#include <cmath>

namespace mlir::tw::cpu {

constexpr double issuesPerCycle = 2;
/// A load costs more than its slot, as it also takes part of the decoder's.
constexpr double loadWeight = 1.35;
constexpr double combineLatency = 4.4;
constexpr double loopEntryCycles = 8;
constexpr double sharedCacheBandwidth = 16;
constexpr double memoryBandwidth = 4;

/// For a loop's body, whose longest chain of dependent combines is `chain`. The
/// time exceeds that of the busier unit when the other is nearly as busy.
inline double stepCycles(double arithmetic, double loads, double chain) {
  double issues =
      std::pow(std::pow(arithmetic, 6) + std::pow(loads, 6), 1.0 / 6);
  return std::max(issues / issuesPerCycle, combineLatency * chain);
}

} // namespace mlir::tw::cpu
