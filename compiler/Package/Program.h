// Describes a module's kernels, launches and weights in the package format.

#pragma once

#include "compiler/Compiler.h"

namespace mlir::tw {

/// `module` must have been through the graph passes.
Draft draftPackage(Workspace &workspace, ModuleOp module);

} // namespace mlir::tw
