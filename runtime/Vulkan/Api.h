// The Vulkan functions that the runtime calls, found in the loader when the
// program runs.

#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "runtime/Base/Error.h"

#include <cstdint>
#include <vector>

namespace tilewright::vulkan {

// clang-format off
#define TILEWRIGHT_VULKAN_FUNCTIONS(X)                                         \
  X(vkAllocateCommandBuffers)                                                  \
  X(vkAllocateDescriptorSets)                                                  \
  X(vkAllocateMemory)                                                          \
  X(vkBeginCommandBuffer)                                                      \
  X(vkBindBufferMemory)                                                        \
  X(vkCmdBindDescriptorSets)                                                   \
  X(vkCmdBindPipeline)                                                         \
  X(vkCmdCopyBuffer)                                                           \
  X(vkCmdDispatch)                                                             \
  X(vkCmdDispatchBase)                                                         \
  X(vkCmdPipelineBarrier)                                                      \
  X(vkCmdResetQueryPool)                                                       \
  X(vkCmdWriteTimestamp)                                                       \
  X(vkCreateBuffer)                                                            \
  X(vkCreateCommandPool)                                                       \
  X(vkCreateComputePipelines)                                                  \
  X(vkCreateDescriptorPool)                                                    \
  X(vkCreateDescriptorSetLayout)                                               \
  X(vkCreateDevice)                                                            \
  X(vkCreateFence)                                                             \
  X(vkCreatePipelineCache)                                                     \
  X(vkCreatePipelineLayout)                                                    \
  X(vkCreateQueryPool)                                                         \
  X(vkCreateShaderModule)                                                      \
  X(vkDestroyBuffer)                                                           \
  X(vkDestroyCommandPool)                                                      \
  X(vkDestroyDescriptorPool)                                                   \
  X(vkDestroyDescriptorSetLayout)                                              \
  X(vkDestroyDevice)                                                           \
  X(vkDestroyFence)                                                            \
  X(vkDestroyPipeline)                                                         \
  X(vkDestroyPipelineCache)                                                    \
  X(vkDestroyPipelineLayout)                                                   \
  X(vkDestroyQueryPool)                                                        \
  X(vkDestroyShaderModule)                                                     \
  X(vkEndCommandBuffer)                                                        \
  X(vkEnumerateDeviceExtensionProperties)                                      \
  X(vkEnumeratePhysicalDevices)                                                \
  X(vkFreeMemory)                                                              \
  X(vkGetBufferMemoryRequirements)                                             \
  X(vkGetDeviceQueue)                                                          \
  X(vkGetPhysicalDeviceFeatures2)                                              \
  X(vkGetPhysicalDeviceMemoryProperties)                                       \
  X(vkGetPhysicalDeviceProperties2)                                            \
  X(vkGetPhysicalDeviceQueueFamilyProperties)                                  \
  X(vkGetPipelineCacheData)                                                    \
  X(vkGetQueryPoolResults)                                                     \
  X(vkMapMemory)                                                               \
  X(vkQueueSubmit)                                                             \
  X(vkQueueWaitIdle)                                                           \
  X(vkResetFences)                                                             \
  X(vkUpdateDescriptorSets)                                                    \
  X(vkWaitForFences)
// clang-format on

struct Api {
  /// Null if the machine has no loader, or no driver, for Vulkan 1.1. It lives
  /// until the process ends.
  VkInstance instance = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is being declared.
#define TILEWRIGHT_DECLARE(name) PFN_##name name = nullptr;
  TILEWRIGHT_VULKAN_FUNCTIONS(TILEWRIGHT_DECLARE)
#undef TILEWRIGHT_DECLARE
};

/// Throws in a process that was forked after the first call.
const Api &api();
/// Whether this is such a process. What it inherits must be left as it is.
bool isInherited();

/// Says "the Vulkan driver failed to <action>".
Error failure(VkResult result, const char *action);
/// Throws that unless `result` is success.
void check(VkResult result, const char *action);

/// Calls a function that counts its items and then fills them in. Each starts
/// as `blank`.
template <typename Item, typename Function, typename... Arguments>
std::vector<Item> enumerate(Item blank, Function function,
                            Arguments... arguments) {
  std::uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count, blank);
  if (count > 0)
    function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

/// Puts `extension` into the chain of structures that starts at `head`.
void chain(auto &head, auto &extension) {
  extension.pNext = const_cast<void *>(head.pNext);
  head.pNext = &extension;
}

} // namespace tilewright::vulkan
