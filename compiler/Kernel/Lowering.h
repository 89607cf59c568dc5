// From a scheduled kernel to the kernel IR, from which every target is printed.

#pragma once

#include "compiler/Schedule/Schedule.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// A module with one gpu.func for each launch, named `name`. Its arguments are
/// flat memrefs: the formula's inputs and then its output. The schedule must be
/// legal.
gpu::GPUModuleOp lowerKernel(OpBuilder &builder, StringRef name,
                             const Formula &formula, const Schedule &schedule);

/// Checks that `module` holds only flat buffers, vectors of legal width with a
/// stated alignment, and the operations that every target knows.
LogicalResult verifyKernelIr(gpu::GPUModuleOp module);

} // namespace mlir::tw
