// Decides which tensors are stored in memory. Each of them is the output of one
// kernel, which also computes the unstored tensors that lead to it.

#pragma once

#include "mlir/IR/Block.h"
#include "llvm/ADT/DenseSet.h"

namespace mlir::tw {

/// The operations of `block` whose results are stored. A kernel gets any views,
/// the elementwise operations that it need not repeat, and either one reduction
/// or the row statistics of a normalisation, or an attention with its scores.
DenseSet<Operation *> findKernelRoots(Block &block);

} // namespace mlir::tw
