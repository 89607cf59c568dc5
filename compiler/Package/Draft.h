// Describes a module's kernels, launches and weights in the package format.

#pragma once

#include "compiler/Workspace.h"

#include "mlir/IR/BuiltinOps.h"

#include <span>

namespace mlir::tw {

/// A package that is yet to be written.
struct Draft {
  /// Of its weights, it knows only the sizes.
  format::PackageT table;
  /// These point into the workspace, or into `storage`.
  std::vector<std::span<const std::byte>> weights;
  std::deque<std::vector<char>> storage;
};

/// Each module, which must have been through the graph passes, becomes a
/// program. They share the kernels and the weights that they have in common.
Draft draftPackage(Workspace &workspace,
                   ArrayRef<OwningOpRef<ModuleOp>> modules);

} // namespace mlir::tw
