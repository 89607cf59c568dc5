// Finds a weight that a file holds twice, once transposed, as exporters write a
// language model's embedding and its last product.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// A view of an earlier weight, if `weight` is its transpose; or else `weight`.
Tensor sharedWithTranspose(const Tensor &weight);

} // namespace mlir::tw
