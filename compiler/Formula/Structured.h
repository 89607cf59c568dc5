// What the parts of a linalg operation mean: its indexing maps and its
// combiner.

#pragma once

#include "compiler/Formula/Index.h"

#include "mlir/IR/Operation.h"

namespace mlir::tw {

/// The value of `expr` at `dims`. The right side of all but a sum must be a
/// constant.
Index apply(AffineExpr expr, ArrayRef<Index> dims);

/// The value that `op` leaves any other unchanged with, if `op` may combine a
/// reduction's values in any order.
TypedAttr identityOf(Operation *op);

} // namespace mlir::tw
