// Explains why contents or extents that an operator needs are not known.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// The most elements of a tensor whose contents an operator can ask for.
constexpr int64_t maxKnownElements = int64_t(1) << 24;

/// Whether its contents do on theirs.
bool dependsOnInputs(const Tensor &tensor);

/// Names the model's inputs that `tensor` depends on, or else the limit on
/// constants that it exceeds.
[[noreturn]] void refuseUnknown(const Tensor &tensor);
/// Names the open dimensions behind `extents`, and the flags that fix them.
[[noreturn]] void refuseOpen(ArrayRef<Extent> extents);

} // namespace mlir::tw
