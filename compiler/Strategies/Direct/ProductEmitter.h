// Emits a task whose schedule slices or stages a sum of products.

#pragma once

#include "compiler/Strategies/Direct/TaskTiles.h"

namespace mlir::tw {

void emitProduct(TermEmitter &terms, TaskTiles &tiles);

} // namespace mlir::tw
