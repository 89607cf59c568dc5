// Emits a reduction's loops around a register tile of accumulators.

#pragma once

#include "compiler/Kernel/TermEmitter.h"

namespace mlir::tw {

/// The value of `reduce` at each of `points`.
Values emitReduction(TermEmitter &terms, const Term &reduce,
                     ArrayRef<Point> points);

/// Some steps of a reduction's outermost loop.
struct Slice {
  Index first;
  Extent count;
};

/// The same for one slice, starting from the identity. The reduction must vary
/// along the vector loop.
Values emitSlice(TermEmitter &terms, const Term &reduce, ArrayRef<Point> points,
                 const Slice &slice);

} // namespace mlir::tw
