// The scalar operations of arith, math and affine, in terms of the ones that
// every target has.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// Emits one element of the result of `op`, which may be written on tensors.
/// Values are of the types that the builder holds them in.
Value emitScalar(Graph &graph, Operation *op, ValueRange operands);

[[noreturn]] void refuseOperation(Operation *op);

/// The scalar `value`, checked as the cf.assert `op` does, whose condition has
/// become `holds`.
Value emitAssertion(ImplicitLocOpBuilder &builder, Operation *op, Value holds,
                    Value value);

} // namespace mlir::tw
