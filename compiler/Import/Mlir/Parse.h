// Reads an MLIR file, text or bytecode.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <filesystem>

namespace mlir::tw {

/// Returns the verified module. The operations of a text are located in that
/// text, whatever `loc(...)` says. Throws a SourceError or an Error.
OwningOpRef<ModuleOp> parseMlir(const std::filesystem::path &path,
                                MLIRContext &context);

} // namespace mlir::tw
