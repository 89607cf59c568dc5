// Products of many numbers. Floats are multiplied in any order, in which a part
// may overflow or vanish though the whole does not; these never let it.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// Keeps the reduced axes, with one element each.
Tensor product(const Tensor &x, ArrayRef<int64_t> axes);
/// Multiplies each element by all that come before it along `axis`.
Tensor runningProduct(const Tensor &x, int64_t axis);

} // namespace mlir::tw
