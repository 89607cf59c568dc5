// Compiles the kernel IR into machine code, which the runtime runs with no
// driver.

#pragma once

#include "compiler/Schedule/Profile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// Fills in the code and the features of `variant`, and the workspace of each
/// of its launches. `module` must have passed verifyKernelIr, and have groups
/// of one.
LogicalResult emitHost(gpu::GPUModuleOp module, const Profile &profile,
                       tilewright::format::VariantT &variant);

/// The profile's instruction sets, oldest first. Its code depends on nothing
/// else of it.
std::vector<std::string> instructionSets(const Profile &profile);

} // namespace mlir::tw
