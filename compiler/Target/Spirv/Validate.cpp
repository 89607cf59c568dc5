// The one file of the compiler that uses SPIRV-Tools.

#include "compiler/Target/Spirv/Validate.h"

#include <spirv-tools/libspirv.hpp>

namespace mlir::tw {
namespace {

/// Before 2023.4, SPIRV-Tools takes the capability itself for a fault.
bool hasUnknownMatrices(const std::vector<uint32_t> &words) {
  static const bool areKnown = [] {
    std::vector<uint32_t> assembled;
    return spvtools::SpirvTools(SPV_ENV_VULKAN_1_1)
        .Assemble("OpCapability CooperativeMatrixKHR", &assembled);
  }();
  constexpr size_t headerWords = 5;
  constexpr uint32_t opCapability = 2 << 16 | 17;
  constexpr uint32_t cooperativeMatrix = 6022;
  for (size_t at = headerWords; !areKnown && words[at] == opCapability; at += 2)
    if (words[at + 1] == cooperativeMatrix)
      return true;
  return false;
}

} // namespace

std::string findSpirvFault(const std::vector<uint32_t> &words, bool isVulkan) {
  if (hasUnknownMatrices(words))
    return "";
  spvtools::SpirvTools tools(isVulkan ? SPV_ENV_VULKAN_1_1
                                      : SPV_ENV_OPENCL_2_1);
  std::string fault;
  tools.SetMessageConsumer([&](spv_message_level_t, const char *,
                               const spv_position_t &, const char *message) {
    if (fault.empty())
      fault = message;
  });
  return tools.Validate(words) ? "" : "invalid SPIR-V: " + fault;
}

} // namespace mlir::tw
