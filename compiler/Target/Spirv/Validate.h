// Checks SPIR-V with SPIRV-Tools.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mlir::tw {

/// The first rule of Vulkan 1.1, or else OpenCL, that `words` break. Empty if
/// none, or if they use cooperative matrices and this build's SPIRV-Tools
/// predates those.
std::string findSpirvFault(const std::vector<uint32_t> &words, bool isVulkan);

} // namespace mlir::tw
