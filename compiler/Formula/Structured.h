// What the parts of a tensor operation mean: its extents, its indexing maps and
// its combiner.

#pragma once

#include "compiler/Formula/Index.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tw {

/// Sizes, offsets or strides, to and from the form that tensor operations take.
SmallVector<OpFoldResult> asOperands(OpBuilder &builder, Location location,
                                     ArrayRef<Extent> extents);
Shape extentsOf(ArrayRef<OpFoldResult> operands);
/// The values of the open ones alone.
SmallVector<Value> openValues(OpBuilder &builder, Location location,
                              ArrayRef<Extent> extents);

Value createEmpty(OpBuilder &builder, Location location, ArrayRef<Extent> shape,
                  Type element);

/// Every dimension that a loop alone indexes must have that loop's extent.
Shape loopExtents(linalg::GenericOp op);

/// The value of `expr` at `dims`. The right side of all but a sum must be a
/// constant.
Index apply(AffineExpr expr, ArrayRef<Index> dims);

/// The value that `op` leaves any other unchanged with, if `op` may combine a
/// reduction's values in any order.
TypedAttr identityOf(Operation *op);

} // namespace mlir::tw
