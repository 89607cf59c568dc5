// Describes a module's kernels, launches and weights in the package format.

#pragma once

#include "compiler/Compiler.h"

namespace mlir::tw {

/// Each module, which must have been through the graph passes, becomes a
/// program. They share the kernels and the weights that they have in common.
Draft draftPackage(Workspace &workspace,
                   ArrayRef<OwningOpRef<ModuleOp>> modules);

} // namespace mlir::tw
