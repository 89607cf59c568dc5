// What the graph passes need to know about, and do to, tensor operations.

#pragma once

#include "compiler/Formula/Types.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tw {

/// Whether `op` only picks elements of one tensor, perhaps with padding.
bool isView(Operation *op);
bool isReduction(Operation *op);

/// A copy whose dimension i is dimension order[i] of `tensor`.
Value createTranspose(OpBuilder &builder, Value tensor,
                      ArrayRef<int64_t> order);

/// Erases the operations of `block` that no terminator depends on.
void eraseUnused(Block &block);

} // namespace mlir::tw
