// Products and convolutions of quantised tensors. Their sums are exact, in I32.

#pragma once

#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {

/// Any zero point may be absent. A left matrix may have one for each row, a
/// right one for each column, and a filter for each of the output's channels.
Tensor integerMatMul(const Tensor &a, const Tensor &aZero, const Tensor &b,
                     const Tensor &bZero);
Tensor integerConv(const Node &node, const Tensor &x, const Tensor &xZero,
                   const Tensor &w, const Tensor &wZero);

/// A MatMul, or a Conv with its bias, from the bytes that both factors were
/// dequantised from. Absent if there are none, or their scales do not allow it.
Tensor multiplyDequantized(const Tensor &a, const Tensor &b,
                           bool transposesB = false);
Tensor convolveDequantized(const Node &node);

/// If `x` is a dequantised weight, or a view of one, makes kernels dequantise
/// what they read of it.
Tensor keptNarrow(const Tensor &x);

} // namespace mlir::tw
