// The compiler as a whole: from a model's file to a package's table and
// weights.

#pragma once

#include "compiler/Import/Import.h"
#include "compiler/Package/Draft.h"

namespace mlir::tw {

/// Imports a model and runs the graph passes, once for each of `programs`. The
/// draft has no target yet.
/// A program for single steps is added to `programs` too.
Draft compileGraph(Workspace &workspace, const std::filesystem::path &model,
                   std::vector<ImportOptions> &programs);

} // namespace mlir::tw
