// From a scheduled kernel to the kernel IR, from which every target is printed.

#pragma once

#include "compiler/Schedule/Schedule.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// A module with one gpu.func for each launch, the first named `name`. Their
/// arguments are flat memrefs, of which only the last is written, apart from
/// any fault words. Those of a sole launch are the formula's inputs and its
/// output; others carry their numbers. The schedule must be legal.
gpu::GPUModuleOp lowerKernel(OpBuilder &builder, StringRef name,
                             const Formula &formula, const Schedule &schedule);

/// Computes in f16 wherever that gives the very bits that rounding from f32
/// would.
void useHalfArithmetic(gpu::GPUModuleOp module);

/// Corrects the divisions and square roots that are marked as exact, for a
/// device that may get them a few ulps wrong.
void roundExactly(gpu::GPUModuleOp module);

/// Brings each launch down to `limit` arguments, by copying inputs together
/// first. One whose inputs are of too many types keeps more.
void mergeArguments(gpu::GPUModuleOp module, size_t limit);

/// The number of a function's argument among the kernel's operands, followed by
/// its scratch arrays.
unsigned arrayNumber(gpu::GPUFuncOp function, unsigned argument);

/// Checks that `module` holds only flat buffers, vectors of legal width with a
/// stated alignment, and the operations that every target knows.
LogicalResult verifyKernelIr(gpu::GPUModuleOp module);

} // namespace mlir::tw
