// Turns --shape, --dim, --const and --stop-at into the importer's options.

#pragma once

#include "compiler/Import/Import.h"
#include "tools/tilewright-compiler/Commands.h"

namespace tilewright {

/// The options of each program: one for every combination of the extents in
/// --dim and --typical. Throws a usage Error for a malformed flag.
std::vector<mlir::tw::ImportOptions> readModelFlags(const ModelFlags &flags);

/// As checkOutput, and it also refuses the model itself.
void checkPackageOutput(const std::string &output, const ModelFlags &flags,
                        const std::filesystem::path &database);

} // namespace tilewright
