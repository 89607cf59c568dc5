// VK_KHR_cooperative_matrix, for Vulkan headers that predate it. Debian 12's
// do, and a build from its packages alone must still use the matrix units
// of a newer driver. The names are Vulkan's own, so once Debian 12 is no longer
// supported, this file can go with no other change.

#pragma once

#include "runtime/Vulkan/Api.h"

#ifndef VK_KHR_cooperative_matrix
// NOLINTBEGIN(readability-identifier-naming)
#define VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME "VK_KHR_cooperative_matrix"
#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR      \
  VkStructureType(1000506000)
#define VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR                    \
  VkStructureType(1000506001)

enum VkComponentTypeKHR : std::int32_t {
  VK_COMPONENT_TYPE_FLOAT16_KHR = 0,
  VK_COMPONENT_TYPE_FLOAT32_KHR = 1
};
enum VkScopeKHR : std::int32_t { VK_SCOPE_SUBGROUP_KHR = 3 };

struct VkPhysicalDeviceCooperativeMatrixFeaturesKHR {
  VkStructureType sType;
  void *pNext;
  VkBool32 cooperativeMatrix, cooperativeMatrixRobustBufferAccess;
};

struct VkCooperativeMatrixPropertiesKHR {
  VkStructureType sType;
  void *pNext;
  std::uint32_t MSize, NSize, KSize;
  VkComponentTypeKHR AType, BType, CType, ResultType;
  VkBool32 saturatingAccumulation;
  VkScopeKHR scope;
};

using PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR =
    VkResult(VKAPI_PTR *)(VkPhysicalDevice, std::uint32_t *,
                          VkCooperativeMatrixPropertiesKHR *);
// NOLINTEND(readability-identifier-naming)
#endif
