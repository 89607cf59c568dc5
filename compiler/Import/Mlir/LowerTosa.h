// Rewrites TOSA as linalg, tensor, arith and math, with MLIR's own patterns.

#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tw {

/// Leaves tosa.argmax, whose loop could not run in parallel, and any operation
/// for which MLIR has no pattern. Throws a SourceError.
void lowerTosa(ModuleOp module);

} // namespace mlir::tw
