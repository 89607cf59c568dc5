// An open kernel as the fixed one that it is at its typical sizes.

#pragma once

#include "dialects/Tilewright.h"

namespace mlir::tw {

/// A copy in which nothing is open.
OwningOpRef<KernelOp> atTypicalSizes(KernelOp kernel);

} // namespace mlir::tw
