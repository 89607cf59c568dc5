// What only vendors' Vulkan extensions report.

#pragma once

#include "runtime/Vulkan/Api.h"

namespace tilewright::vulkan {

struct VendorProperties {
  /// Calls `ask` with each extension's name and the structure that it fills.
  void forEach(auto ask) {
    ask(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME, amd);
    ask(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME, nvidia);
  }

  std::uint32_t computeUnits() const {
    return nvidia.shaderSMCount +
           (amd.shaderEngineCount * amd.shaderArraysPerEngineCount *
            amd.computeUnitsPerShaderArray);
  }

  VkPhysicalDeviceShaderCorePropertiesAMD amd = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
};

} // namespace tilewright::vulkan
