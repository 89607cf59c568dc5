// The activation functions that other operators can also name.

#pragma once

#include "compiler/Import/Builder/Arithmetic.h"

namespace mlir::tw {

Tensor relu(const Tensor &x);
Tensor leaky(const Tensor &x, const Operand &slope);
Tensor elu(const Tensor &x, double alpha);
Tensor gelu(const Tensor &x);
/// Its approximation by tanh.
Tensor fastGelu(const Tensor &x);
Tensor softplus(const Tensor &x);
Tensor softsign(const Tensor &x);
Tensor hardSigmoid(const Tensor &x, double alpha, double beta);
Tensor thresholded(const Tensor &x, double alpha);

} // namespace mlir::tw
