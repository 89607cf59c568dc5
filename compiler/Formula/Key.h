// The key under which packages and the tuning database know a kernel.

#pragma once

#include "compiler/Formula/Formula.h"

namespace mlir::tw {

/// All that decides what a normalised formula computes and how it may be
/// scheduled. It holds no name, location or weight, and owes nothing to MLIR's
/// printer. Changing this text orphans every tuning record.
std::string canonicalText(const Formula &formula);

/// The SHA-256 of the canonical text, in lower-case hex.
std::string kernelKey(const Formula &formula);

} // namespace mlir::tw
