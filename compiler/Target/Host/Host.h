// Compiles the kernel IR into machine code, which the runtime runs with no
// driver.

#pragma once

#include "compiler/Target/Profile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// As CodeFormat::emit. The module's groups must be of one.
LogicalResult emitHost(gpu::GPUModuleOp module, const Profile &profile,
                       tilewright::format::VariantT &variant);

/// The profile's instruction sets, oldest first, and for a kernel that
/// `hasDots` any that has those. Its code depends on nothing else of the
/// profile.
std::vector<std::string> instructionSets(const Profile &profile, bool hasDots);

} // namespace mlir::tw
