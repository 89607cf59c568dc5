// Records which inputs of a model serve as indices, so that the runtime can
// refuse one that is out of range before the device sees it.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// If `indices` come from an input of the model through views and casts alone,
/// puts their range on that argument of the model's function. Says whether the
/// runtime will then check them all.
bool recordIndexRange(const Tensor &indices, int64_t lowest, int64_t highest);

} // namespace mlir::tw
