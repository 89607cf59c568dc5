// Sorting, as maps and reductions.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// Integers in the same order as `x`. A NaN is larger than any number.
Tensor sortingKeys(const Tensor &x);

/// The I32 positions of the `count` smallest integer `keys` along `axis`, in
/// ascending order. Equal keys keep their order.
Tensor sortedOrder(const Tensor &keys, int64_t axis, const Extent &count);

/// Bisects for the largest count, up to `limit`, that `holds` for. `holds` gets
/// I32 counts from 1 to `limit`, and once false must stay false for larger
/// ones.
Tensor largestCount(Graph &graph, const Extent &limit,
                    function_ref<Tensor(const Tensor &)> holds);

} // namespace mlir::tw
