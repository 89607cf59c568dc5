// Emits the kernel IR as SPIR-V, for OpenCL or for Vulkan.

#pragma once

#include "compiler/Target/Profile.h"
#include "runtime/Base/Error.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// A kernel that is sound, but that a format cannot say.
class Unsupported : public tilewright::Error {
public:
  explicit Unsupported(const std::string &message)
      : Error(tilewright::Fault::Input, message) {}
};

/// As CodeFormat::emit.
LogicalResult emitSpirv(gpu::GPUModuleOp module, const Profile &profile,
                        tilewright::format::VariantT &variant);

} // namespace mlir::tw
