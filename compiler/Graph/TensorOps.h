// What the graph passes need to know about, and do to, tensor operations.

#pragma once

#include "compiler/Formula/Types.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tw {

/// The parts of a concatenation are written in place only if they start at
/// multiples of this many elements. Each start that differs within 256 bytes
/// makes kernels of its own.
constexpr int64_t joinGranule = 16;
/// A weight of up to this many elements, such as a bias, is not worth keeping
/// narrow.
constexpr int64_t smallWeight = 4096;

/// Whether `op` only picks elements of one tensor, perhaps with padding, or is
/// marked as inlined.
bool isView(Operation *op);
/// Whether `op` makes f32 of a weight in f16 or bf16. That counts as a view, so
/// the weight keeps its type, and each kernel widens what it reads.
bool widensWeight(Operation *op);
bool isReduction(Operation *op);
/// What `tensor` is a reshape of, or else itself.
Value beforeReshapes(Value tensor);

/// A tensor that needs no memory: a splat of `value`, or without one, a
/// tensor.empty.
Value createUniform(OpBuilder &builder, Location location,
                    ArrayRef<Extent> shape, Type element, TypedAttr value);
/// It is `tensor` itself, if it takes all of that.
Value createSlice(OpBuilder &builder, Location location, Value tensor,
                  ArrayRef<Extent> offsets, ArrayRef<Extent> sizes,
                  ArrayRef<Extent> strides);
/// `shape` must have as many elements as `tensor`.
Value createReshape(OpBuilder &builder, Location location, Value tensor,
                    ArrayRef<Extent> shape);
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
