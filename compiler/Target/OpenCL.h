// Prints the kernel IR as OpenCL C 1.2.

#pragma once

#include "compiler/Target/Profile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// As CodeFormat::emit. The text may be joined with other modules' into one
/// program.
LogicalResult emitOpenCL(gpu::GPUModuleOp module, const Profile &profile,
                         tilewright::format::VariantT &variant);

} // namespace mlir::tw
