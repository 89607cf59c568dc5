// Reductions and contractions of tensors.

#pragma once

#include "compiler/Import/Builder/Arithmetic.h"

namespace mlir::tw {

/// The tensor of `shape` whose elements combine, over a `window` of further
/// loops, the product of the `factors`.
Tensor contract(Combiner combiner, ArrayRef<int64_t> shape,
                ArrayRef<int64_t> window, ArrayRef<Access> factors);

/// These keep the reduced axes, with one element each.
Tensor reduce(Combiner combiner, const Tensor &x, ArrayRef<int64_t> axes);
Tensor sum(const Tensor &x, ArrayRef<int64_t> axes);
Tensor max(const Tensor &x, ArrayRef<int64_t> axes);
Tensor mean(const Tensor &x, ArrayRef<int64_t> axes);

/// As NumPy's matmul: batches broadcast, and a vector is a row or a column.
Tensor matmul(const Tensor &left, const Tensor &right);

} // namespace mlir::tw
