// Rearranges a kernel's constant operands into the order in which it reads
// them.

#pragma once

#include "compiler/Schedule/Schedule.h"

namespace mlir::tw {

/// Where to fetch ahead in a packed operand, in terms of the formula's loops.
struct Prefetch {
  unsigned input = 0;
  Index index;
  /// How far the index moves in a step of the innermost loop, on average.
  double elementsPerStep = 0;
  int64_t lineElements = 0;
};

struct PackedFormula {
  /// Reads the packed operands.
  Formula formula;
  /// For each input, how it is packed; null where it is not.
  SmallVector<PackingAttr> packings;
  SmallVector<Prefetch> prefetches;
};

/// A packed operand is laid out by its other parallel loops, then the tiles of
/// the vector loop, then the reduction loops as nested, then a tile's elements.
PackedFormula packConstants(const Formula &formula, const Schedule &schedule);

} // namespace mlir::tw
