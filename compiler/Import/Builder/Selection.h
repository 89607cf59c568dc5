// Picking the elements that data chooses.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// For each of the I32 `values`, how many of the vector `sorted` are no larger.
Tensor countUpTo(const Tensor &sorted, const Tensor &values);

/// The I32 row-major positions of the elements that are not zero, as a vector.
Tensor nonZeroPositions(const Tensor &x);

} // namespace mlir::tw
