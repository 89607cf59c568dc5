// The forms that operators take where their axes, bounds or shapes are data.
// The device works out the result's extents, and the host reads just those.

#pragma once

#include "compiler/Import/Builder/Flow.h"
#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {

/// Whether one of these inputs is there, and does not follow from extents.
bool isData(const Node &node, ArrayRef<size_t> positions);

Tensor sliceByData(const Node &node);
Tensor padByData(const Node &node);
Tensor reshapeByData(const Node &node);
Tensor squeezeByData(const Tensor &x, const Tensor &axes);
Tensor unsqueezeByData(const Tensor &x, const Tensor &axes);

using Reducer = function_ref<Tensor(const Tensor &, ArrayRef<int64_t>)>;
/// Keeps the reduced axes, with one element each.
Tensor reduceByData(const Tensor &x, const Tensor &axes, Reducer reducer);

/// `function` of the one of the first `count` axes of `x` that `axis` names.
Tensor alongDataAxis(const Tensor &x, const Tensor &axis, int64_t count,
                     function_ref<Tensor(int64_t)> function);

} // namespace mlir::tw
