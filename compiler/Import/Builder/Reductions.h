// Reductions and contractions of tensors.

#pragma once

#include "compiler/Import/Builder/Arithmetic.h"

namespace mlir::tw {

/// The tensor of `shape` whose elements combine, over a `window` of further
/// loops, the product of the `factors`.
Tensor contract(Combiner combiner, ArrayRef<Extent> shape,
                ArrayRef<Extent> window, ArrayRef<Access> factors);

/// These keep the reduced axes, with one element each.
Tensor reduce(Combiner combiner, const Tensor &x, ArrayRef<int64_t> axes);
Tensor sum(const Tensor &x, ArrayRef<int64_t> axes);
Tensor max(const Tensor &x, ArrayRef<int64_t> axes);
Tensor min(const Tensor &x, ArrayRef<int64_t> axes);
Tensor mean(const Tensor &x, ArrayRef<int64_t> axes);
/// The `p`th root of the sum of the magnitudes' `p`th powers.
Tensor norm(const Tensor &x, ArrayRef<int64_t> axes, int64_t p);
/// The first or the last position of the `extreme`, Max or Min, as I64. A NaN
/// counts as the extreme, as in NumPy.
Tensor positionOf(Combiner extreme, const Tensor &x, int64_t axis,
                  bool last = false);

Tensor softmax(const Tensor &x, ArrayRef<int64_t> axes);
Tensor logSoftmax(const Tensor &x, ArrayRef<int64_t> axes);

/// Combines each element with all that come before it along `axis`.
Tensor scan(Combiner combiner, const Tensor &x, int64_t axis);

/// As NumPy's matmul: batches broadcast, and a vector is a row or a column.
Tensor matmul(const Tensor &left, const Tensor &right);
/// The same with another way to sum the products of a row and a column.
using Contraction =
    function_ref<Tensor(ArrayRef<Extent> shape, ArrayRef<Extent> window,
                        const Access &, const Access &)>;
Tensor matmul(const Tensor &left, const Tensor &right, Contraction multiply);

} // namespace mlir::tw
