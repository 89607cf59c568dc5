// Turns MLIR's diagnostics into exceptions, outside MLIR's own frames.

#include "compiler/Import/Mlir/SourceError.h"

#include "mlir/IR/Diagnostics.h"

#include <fmt/format.h>

namespace mlir::tw {

void requireSuccess(MLIRContext &context, function_ref<LogicalResult()> work) {
  std::optional<Location> location;
  std::string message = "the file is not valid MLIR";
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (location || diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return;
    location = diagnostic.getLocation();
    message = diagnostic.str();
  });
  if (failed(work()))
    throw SourceError(location.value_or(UnknownLoc::get(&context)), message);
}

std::string spellPosition(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  if (!place || place.getLine() == 0)
    return "";
  return fmt::format("{}:{}", place.getLine(), place.getColumn());
}

} // namespace mlir::tw
