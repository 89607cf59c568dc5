// Emits the kernel IR as SPIR-V, for OpenCL or for Vulkan.

#pragma once

#include "compiler/Schedule/Profile.h"
#include "runtime/Base/Error.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// A kernel that is sound, but that a format cannot say.
class Unsupported : public tilewright::Error {
public:
  explicit Unsupported(const std::string &message)
      : Error(tilewright::Fault::Input, message) {}
};

/// Fills in the variant's code and features, and fits its launches to that
/// code. `module` must have passed verifyKernelIr. Throws Unsupported for an
/// operation that the profile's format lacks, and fails with a diagnostic on a
/// fault of our own.
LogicalResult emitSpirv(gpu::GPUModuleOp module, const Profile &profile,
                        tilewright::format::VariantT &variant);

} // namespace mlir::tw
