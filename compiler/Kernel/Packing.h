// Rearranges a kernel's constant operands into the order in which it reads
// them.

#pragma once

#include "compiler/Schedule/Schedule.h"

namespace mlir::tw {

struct PackedFormula {
  /// Reads the packed operands.
  Formula formula;
  /// For each input, how it is packed; null where it is not.
  SmallVector<PackingAttr> packings;
};

/// A packed operand is laid out by its other parallel loops, then the tiles of
/// the vector loop, then the reduction loops as nested, then a tile's elements.
PackedFormula packConstants(const Formula &formula, const Schedule &schedule);

} // namespace mlir::tw
