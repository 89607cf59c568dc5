// Imports a function on tensors that is written in MLIR. docs/mlir.md says what
// it may hold.

#pragma once

#include "compiler/Import/Import.h"

namespace mlir::tw {

/// Whether the name ends in .mlir or .mlirbc.
bool isMlirFile(const std::filesystem::path &path);

/// Returns a module with one function, whose arguments and results carry port
/// attributes. Throws an Error that gives the file, line and column.
OwningOpRef<ModuleOp> importMlir(const std::filesystem::path &path,
                                 const ImportOptions &options,
                                 MLIRContext &context);

} // namespace mlir::tw
