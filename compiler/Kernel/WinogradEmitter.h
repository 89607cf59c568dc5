// Emits a Winograd convolution as one launch.

#pragma once

#include "compiler/Kernel/TermEmitter.h"
#include "compiler/Schedule/Winograd.h"

namespace mlir::tw {

/// The formula, with its weights transformed and packed at load. Their Read no
/// longer describes them; only emitWinograd can use the result.
PackedFormula packForWinograd(const Formula &formula, const Schedule &schedule);

int64_t winogradTasks(const Formula &formula, const Schedule &schedule);

/// Emits the task whose number is `task`.
void emitWinograd(TermEmitter &terms, const Index &task);

} // namespace mlir::tw
