// Creates the logical device, and submits to its queue for any thread.

#include "runtime/Vulkan/Context.h"

#include "runtime/Base/Stopwatch.h"
#include "runtime/Package/Features.h"
#include "runtime/Vulkan/CooperativeMatrix.h"

#include <algorithm>

namespace tilewright::vulkan {

namespace {

/// A thread that sleeps on a discrete GPU's interrupt wakes tens of
/// microseconds late, so for this long it asks instead.
constexpr double pollingSeconds = 5e-3;

} // namespace

Context::Context(Adapter found) : source(std::move(found)) {
  checkNotInherited();
  const DeviceInfo &info = source.info;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queues = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = source.queueFamily,
      .queueCount = 1,
      .pQueuePriorities = &priority};
  const VkPhysicalDeviceFeatures core = {
      .shaderFloat64 = info.has(feature::vulkanDoubles) ? VK_TRUE : VK_FALSE};
  VkDeviceCreateInfo request = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queues,
                                .pEnabledFeatures = &core};
  std::vector<const char *> extensions;
  // A device that has this one must be given it. Its name is in a beta header.
  constexpr const char *subset = "VK_KHR_portability_subset";
  if (listExtensions(vkEnumerateDeviceExtensionProperties, source.handle)
          .contains(subset))
    extensions.push_back(subset);
  if (info.has(feature::vulkanSpecialFloats) ||
      info.has(feature::vulkanSpecialHalves) ||
      info.has(feature::vulkanSpecialDoubles))
    extensions.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);

  VkPhysicalDeviceShaderFloat16Int8Features halves = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
      .shaderFloat16 = VK_TRUE};
  if (info.has(feature::vulkanHalves)) {
    extensions.push_back(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
    chain(request, halves);
  }

  VkPhysicalDeviceShaderIntegerDotProductFeatures dots = {
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
      .shaderIntegerDotProduct = VK_TRUE};
  if (info.has(feature::vulkanDots)) {
    extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
    chain(request, dots);
  }

  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR,
      .cooperativeMatrix = VK_TRUE};
  VkPhysicalDeviceVulkanMemoryModelFeatures memoryModel = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
      .vulkanMemoryModel = VK_TRUE,
      .vulkanMemoryModelDeviceScope = VK_TRUE};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE};
  if (std::ranges::any_of(info.features, [](const std::string &name) {
        return name.starts_with(feature::vulkanMatrices);
      })) {
    extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
    chain(request, matrices);
    chain(request, memoryModel);
    chain(request, subgroups);
  }
  request.enabledExtensionCount = static_cast<std::uint32_t>(extensions.size());
  request.ppEnabledExtensionNames = extensions.data();

  VkDevice created = VK_NULL_HANDLE;
  check(vkCreateDevice(source.handle, &request, nullptr, &created),
        "open the device");
  opened.reset(created, [](VkDevice owned) {
    if (!isInherited())
      vkDestroyDevice(owned, nullptr);
  });
  vkGetDeviceQueue(created, source.queueFamily, 0, &queue);
}

void Context::run(std::span<const VkCommandBuffer> batches, VkFence fence) {
  checkNotInherited();
  VkResult result =
      isLost ? VK_ERROR_DEVICE_LOST : vkResetFences(device(), 1, &fence);
  for (std::size_t i = 0; i < batches.size() && result == VK_SUCCESS; ++i) {
    const VkSubmitInfo batch = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                .commandBufferCount = 1,
                                .pCommandBuffers = &batches[i]};
    const std::scoped_lock lock(submitting);
    result = vkQueueSubmit(queue, 1, &batch,
                           i + 1 == batches.size() ? fence : VK_NULL_HANDLE);
  }
  if (result == VK_SUCCESS && !source.info.sharesHostMemory)
    for (const Stopwatch waiting;
         vkGetFenceStatus(device(), fence) == VK_NOT_READY &&
         waiting.seconds() < pollingSeconds;)
      ;
  if (result == VK_SUCCESS)
    result = vkWaitForFences(device(), 1, &fence, VK_TRUE, UINT64_MAX);
  if (result == VK_SUCCESS)
    return;
  if (result == VK_ERROR_DEVICE_LOST)
    isLost = true;
  // Earlier batches may still use what the caller is about to destroy.
  const std::scoped_lock lock(submitting);
  vkQueueWaitIdle(queue);
  check(result, "run the kernels");
}

} // namespace tilewright::vulkan
