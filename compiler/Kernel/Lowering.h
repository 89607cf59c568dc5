// What is done to the kernel IR between a strategy's emitter and a printer.

#pragma once

#include "dialects/Tilewright.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// Computes in f16 wherever that gives the very bits that rounding from f32
/// would.
void useHalfArithmetic(gpu::GPUModuleOp module);

/// Corrects the divisions and square roots that are marked as exact, for a
/// device that may get them a few ulps wrong.
void roundExactly(gpu::GPUModuleOp module);

/// Spells each tw.dot in plain arithmetic, unless `keeps` says that the target
/// has an instruction for it.
void expandDots(Operation *root, function_ref<bool(DotOp)> keeps = nullptr);

/// Brings each launch down to `limit` arguments, by copying inputs together
/// first. One whose inputs are of too many types keeps more.
void mergeArguments(gpu::GPUModuleOp module, size_t limit);

/// Makes groups past the last of an open count do nothing, for a grid that has
/// spare ones.
void skipSpareGroups(gpu::GPUFuncOp function);

/// The elements of a function's argument, or the groups that it runs in.
Extent elementCountOf(gpu::GPUFuncOp function, unsigned argument);
Extent groupCountOf(gpu::GPUFuncOp function);

/// The number of a function's argument among the kernel's operands, followed by
/// its scratch arrays.
unsigned arrayNumber(gpu::GPUFuncOp function, unsigned argument);

/// Checks that `module` holds only flat buffers, vectors of legal width with a
/// stated alignment, and the operations that every target knows.
LogicalResult verifyKernelIr(gpu::GPUModuleOp module);

} // namespace mlir::tw
