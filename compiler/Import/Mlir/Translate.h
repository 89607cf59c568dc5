// Each family of MLIR operations, over the tensor builder.

#pragma once

#include "compiler/Import/Mlir/Scope.h"

namespace mlir::tw {

/// Runs the function `op` on `arguments`. Calls are inlined, and operations
/// that no result needs are left out. Throws a SourceError.
Results translateFunction(Graph &graph, Operation *op,
                          ArrayRef<Tensor> arguments);

/// linalg.generic, and the named operations that stand for one.
Results translateStructured(const Scope &scope, Operation *source);

/// An operation of the tensor dialect. Returns no tensor if it is not one that
/// makes or rearranges a whole tensor.
Tensor translateTensorOp(const Scope &scope, Operation *source);

/// The tensor that `x` is a reshape of, or else `x`.
Tensor beforeReshapes(const Tensor &x);
/// Like reshape, but takes `x` from before any earlier reshapes.
Tensor reshapeAfresh(const Tensor &x, ArrayRef<Extent> shape);

} // namespace mlir::tw
