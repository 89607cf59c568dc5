// Emits attention with an online softmax, so that no score reaches global
// memory.

#pragma once

#include "compiler/Kernel/TermEmitter.h"
#include "compiler/Strategies/Direct/Direct.h"

namespace mlir::tw {

/// Computes `attend` at `rows` for the whole of its column loops, and stages
/// the result, so that later requests for its values are loads.
void emitAttention(TermEmitter &terms, const Direct &schedule,
                   const Term &attend, ArrayRef<Point> rows);

} // namespace mlir::tw
