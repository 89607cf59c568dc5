// Errors at a place in an MLIR file.

#pragma once

#include "runtime/Base/Error.h"

#include "mlir/IR/Location.h"

#include <stdexcept>

namespace mlir::tw {

/// Not an Error, so that the innermost place is the one that is reported.
struct SourceError : std::runtime_error {
  SourceError(Location location, const std::string &message)
      : std::runtime_error(message), location(location) {}

  Location location;
};

/// Calls `work`, and places any Error that it throws at `location`.
template <typename Work>
decltype(auto) blaming(Location location, Work work) try {
  return work();
} catch (const tilewright::Error &error) {
  throw SourceError(location, error.what());
}

/// Calls `work`. If it fails, throws the first error that MLIR reported.
void requireSuccess(MLIRContext &context, function_ref<LogicalResult()> work);

/// "line:column", or nothing if the location has none.
std::string spellPosition(Location location);

} // namespace mlir::tw
