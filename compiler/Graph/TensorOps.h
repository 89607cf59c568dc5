// What the graph passes need to know about, and do to, tensor operations.

#pragma once

#include "compiler/Formula/Types.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tw {

/// The parts of a concatenation are written in place only if they start at
/// multiples of this many elements. Each start that differs within 256 bytes
/// makes kernels of its own.
constexpr int64_t joinGranule = 16;

/// Whether `op` only picks elements of one tensor, perhaps with padding.
bool isView(Operation *op);
bool isReduction(Operation *op);

/// A copy whose dimension i is dimension order[i] of `tensor`.
Value createTranspose(OpBuilder &builder, Value tensor,
                      ArrayRef<int64_t> order);

/// Erases the operations of `block` that no terminator depends on.
void eraseUnused(Block &block);

/// Whether `use` is the input that a launch updates in place.
bool isUpdated(OpOperand &use);
/// Whether only launches use `tensor`, and none updates it in place. Its layout
/// and its type are then theirs to agree on.
bool isOnlyRead(Value tensor);

} // namespace mlir::tw
