// Rearranges a kernel's constant operands into the order in which it reads
// them.

#pragma once

#include "compiler/Kernel/Nest.h"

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
  Nest nest;
  /// For each input, how it is packed; null where it is not.
  SmallVector<PackingAttr> packings;
  SmallVector<Prefetch> prefetches;
};

/// The reads that can be packed when vectors lie along `vectorLoop`.
SmallVector<const Term *> packableReads(const Formula &formula,
                                        int64_t vectorLoop);

/// The terms that make f32 of one of those, and that nothing else uses it for.
SmallVector<const Term *> packableWidenings(const Formula &formula,
                                            int64_t vectorLoop);
/// `formula`, with those weights as f32 inputs.
Formula withWideWeights(const Formula &formula, int64_t vectorLoop);

/// Why vectors cannot lie along that loop or, with `packs`, nothing is packed.
std::optional<std::string> findVectorFlaw(const Formula &formula,
                                          int64_t vectorLoop, bool packs);

/// A packed operand is laid out by its other parallel loops, then the panels of
/// `panelWidth` elements along the vector loop, then the reduction loops as
/// nested, then a panel's elements. A width of zero packs nothing.
PackedFormula packConstants(const Formula &formula, const Nest &nest,
                            int64_t panelWidth);

} // namespace mlir::tw
