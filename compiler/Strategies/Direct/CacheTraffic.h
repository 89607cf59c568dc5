// How many bytes a nest of loops brings into a CPU's cache.

#pragma once

#include "compiler/Formula/Formula.h"

#include <cmath>

namespace mlir::tw {

/// How many values each loop takes in some part of the nest.
using Spans = SmallVector<double, 12>;

/// How a kernel reads or writes one array.
struct ArrayUse {
  Index index;
  ArrayRef<unsigned> loops;
  double elementBytes = 0;
  bool isPacked = false;
  bool isLookup = false;

  /// Lanes that are loaded or stored one by one.
  bool isScattered(unsigned loop) const {
    return !isPacked && llvm::is_contained(loops, loop) &&
           (index.stride(loop) != 1 || (isLookup && !index.uses(loop)));
  }

  /// Distinct elements, rounded up to whole units of `granule` elements.
  /// Windows that overlap count once.
  double footprint(const Spans &spans, double granule) const {
    return measure(spans, granule).first;
  }

  /// How many of them lie side by side.
  double run(const Spans &spans, double granule) const {
    return isPacked ? HUGE_VAL : measure(spans, granule).second;
  }

private:
  std::pair<double, double> measure(const Spans &spans, double granule) const;
};

struct CacheTraffic {
  ArrayRef<std::pair<const Term *, ArrayUse>> arrays;
  /// The loops around a register tile with their trips, innermost first.
  SmallVector<std::pair<unsigned, double>> nest;
  /// What one tile covers, and how often a tile runs.
  Spans tile;
  double tileRuns = 1;

  /// The bytes that enter a cache of `capacity`, and `startBytes` more for each
  /// run of them.
  double into(double capacity, double startBytes) const;

private:
  double footprintBytes(const Spans &spans,
                        ArrayRef<double> weights = {}) const;
  SmallVector<double> runWeights(double startBytes) const;
};

} // namespace mlir::tw
