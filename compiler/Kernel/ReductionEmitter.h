// Emits a reduction's loops around a register tile of accumulators.

#pragma once

#include "compiler/Kernel/TermEmitter.h"

namespace mlir::tw {

/// The value of `reduce` at each of `points`.
Values emitReduction(TermEmitter &terms, const Term &reduce,
                     ArrayRef<Point> points);

} // namespace mlir::tw
