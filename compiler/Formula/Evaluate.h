// Runs a formula of fixed extents on the host, without generating code.

#pragma once

#include "compiler/Formula/Formula.h"

namespace mlir::tw {

/// Whether the host knows every scalar operation of `formula`.
bool canEvaluate(const Formula &formula);

/// What `evaluate` would take, in units of about five nanoseconds.
double evaluationCost(const Formula &formula);

/// The bytes of the output, from those of the inputs. None if a check fails.
std::optional<std::vector<char>> evaluate(const Formula &formula,
                                          ArrayRef<ArrayRef<char>> inputs);

/// The same for the elements at `positions` alone, whether or not a check
/// fails.
std::vector<char> evaluateAt(const Formula &formula,
                             ArrayRef<ArrayRef<char>> inputs,
                             ArrayRef<int64_t> positions);

} // namespace mlir::tw
