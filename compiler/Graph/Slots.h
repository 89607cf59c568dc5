// The memory of the tensors that outlast a stage, or that the host touches.

#pragma once

#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tw {

/// Tensors that share their memory.
struct Buffer {
  SmallVector<Value> tensors;
  Extent bytes;
  /// The launches that write it and that read it last, by number.
  int64_t birth = 0;
  int64_t death = 0;
};

/// Gives a slot to each of `buffers`, which are in order of birth, that needs
/// one. Returns the others.
SmallVector<Buffer> assignSlots(func::FuncOp function,
                                ArrayRef<Buffer> buffers);

/// Nothing for a weight, and for a tensor that lies in its stage's arena.
std::optional<uint32_t> slotOf(Value tensor);

} // namespace mlir::tw
