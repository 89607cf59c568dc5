// A stand-in for the Vulkan loader, which passes calls on to the real one. It
// notes some of them on standard error, and misbehaves as $PROBE says:
//
// - frugal: a discrete GPU with no optional feature and the strictest
// alignment;
// - small-buffers: a buffer holds at most 64 KiB;
// - four-bindings: the fewest storage buffers that Vulkan allows;
// - lost: the device is lost at the second submission;
// - updated: the driver has another version;
// - no-barriers: barriers are dropped;
// - short-buffers: as small-buffers, but only maxBufferSize says so;
// - small-heap: the device's own heap is full, and a second one is not;
// - no-controls: it has no float controls;
// - crash: building a pipeline ends the process.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <dlfcn.h>
#include <utility>

namespace {

constexpr VkDeviceSize smallBuffer = 65536;

bool probes(std::string_view fault) {
  const char *chosen = std::getenv("PROBE");
  return chosen != nullptr && chosen == fault;
}

void note(const char *event) { std::fprintf(stderr, "probe: %s\n", event); }

/// The real function that one of ours, of the same type, stands for.
template <typename Function>
Function real = nullptr;

void getProperties(VkPhysicalDevice device,
                   VkPhysicalDeviceProperties2 *answer) {
  real<PFN_vkGetPhysicalDeviceProperties2>(device, answer);
  VkPhysicalDeviceProperties &basics = answer->properties;
  if (probes("frugal")) {
    basics.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    basics.limits.minStorageBufferOffsetAlignment = 256;
    basics.limits.maxComputeWorkGroupInvocations = 128;
    basics.limits.maxComputeSharedMemorySize = 16384;
  }
  if (probes("crash"))
    basics.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (probes("four-bindings"))
    basics.limits.maxPerStageDescriptorStorageBuffers = 4;
  basics.driverVersion += probes("updated") ? 1 : 0;
  for (auto *next = static_cast<VkBaseOutStructure *>(answer->pNext);
       next != nullptr; next = next->pNext) {
    if (next->sType ==
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES &&
        probes("small-buffers"))
      reinterpret_cast<VkPhysicalDeviceMaintenance3Properties *>(next)
          ->maxMemoryAllocationSize = smallBuffer;
    if (next->sType ==
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES &&
        probes("short-buffers"))
      reinterpret_cast<VkPhysicalDeviceMaintenance4Properties *>(next)
          ->maxBufferSize = smallBuffer;
    if (next->sType ==
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES &&
        probes("no-controls"))
      *reinterpret_cast<VkPhysicalDeviceFloatControlsProperties *>(next) = {
          next->sType, next->pNext};
  }
}

VkResult createBuffer(VkDevice device, const VkBufferCreateInfo *info,
                      const VkAllocationCallbacks *allocator,
                      VkBuffer *buffer) {
  if (probes("short-buffers") && info->size > smallBuffer)
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return real<PFN_vkCreateBuffer>(device, info, allocator, buffer);
}

/// Lavapipe has one type of memory in one heap. This puts another before it.
void getMemory(VkPhysicalDevice device,
               VkPhysicalDeviceMemoryProperties *answer) {
  real<PFN_vkGetPhysicalDeviceMemoryProperties>(device, answer);
  if (!probes("small-heap"))
    return;
  answer->memoryTypeCount = answer->memoryHeapCount = 2;
  answer->memoryHeaps[1] = {answer->memoryHeaps[0].size, 0};
  answer->memoryTypes[1] = {answer->memoryTypes[0].propertyFlags &
                                ~VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                            1};
  answer->memoryTypes[0] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
}

void getNeeds(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
  real<PFN_vkGetBufferMemoryRequirements>(device, buffer, needs);
  needs->memoryTypeBits |= probes("small-heap") ? 2 : 0;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                  const VkAllocationCallbacks *allocator,
                  VkDeviceMemory *memory) {
  VkMemoryAllocateInfo request = *info;
  if (probes("small-heap") && std::exchange(request.memoryTypeIndex, 0) == 0)
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return real<PFN_vkAllocateMemory>(device, &request, allocator, memory);
}

VkResult createShader(VkDevice device, const VkShaderModuleCreateInfo *info,
                      const VkAllocationCallbacks *allocator,
                      VkShaderModule *shader) {
  constexpr uint32_t opEntryPoint = 15;
  constexpr uint32_t opExecutionMode = 16;
  constexpr uint32_t preserveMode = 4461;
  if (probes("crash")) {
    note("crash");
    std::abort();
  }
  int entries = 0;
  for (const uint32_t *word = info->pCode + 5;
       word < info->pCode + (info->codeSize / 4); word += *word >> 16) {
    if ((*word & 0xffff) == opEntryPoint && ++entries > 1)
      note("further entry point");
    if ((*word & 0xffff) == opExecutionMode && word[2] == preserveMode)
      note(word[3] == 16 ? "controls for f16" : "controls");
  }
  return real<PFN_vkCreateShaderModule>(device, info, allocator, shader);
}

void getFeatures(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *answer) {
  if (!probes("frugal"))
    real<PFN_vkGetPhysicalDeviceFeatures2>(device, answer);
}

void updateDescriptors(VkDevice device, uint32_t count,
                       const VkWriteDescriptorSet *writes, uint32_t copyCount,
                       const VkCopyDescriptorSet *copies) {
  for (uint32_t i = 0; i < count; ++i)
    if (writes[i].pBufferInfo->offset % 256 != 0)
      note("offset of 128");
  real<PFN_vkUpdateDescriptorSets>(device, count, writes, copyCount, copies);
}

VkResult createPipelineCache(VkDevice device,
                             const VkPipelineCacheCreateInfo *info,
                             const VkAllocationCallbacks *allocator,
                             VkPipelineCache *cache) {
  note(info->initialDataSize == 0 ? "empty cache" : "filled cache");
  return real<PFN_vkCreatePipelineCache>(device, info, allocator, cache);
}

VkResult beginCommands(VkCommandBuffer commands,
                       const VkCommandBufferBeginInfo *info) {
  note("recording");
  return real<PFN_vkBeginCommandBuffer>(commands, info);
}

template <typename... Arguments>
void addBarrier(Arguments... arguments) {
  note("barrier");
  if (!probes("no-barriers"))
    real<PFN_vkCmdPipelineBarrier>(arguments...);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches,
                VkFence fence) {
  static int submissions = 0;
  note("submission");
  if (probes("lost") && ++submissions == 2)
    return VK_ERROR_DEVICE_LOST;
  return real<PFN_vkQueueSubmit>(queue, count, batches, fence);
}

} // namespace

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                    const char *name) {
  static const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(VULKAN_LOADER, RTLD_NOW), "vkGetInstanceProcAddr"));
  PFN_vkVoidFunction found = find(instance, name);
  const auto wrap = [&]<typename Function>(std::string_view wrapped,
                                           Function ours) {
    if (name != wrapped)
      return;
    real<Function> = reinterpret_cast<Function>(found);
    found = reinterpret_cast<PFN_vkVoidFunction>(ours);
  };
  wrap("vkGetPhysicalDeviceProperties2", getProperties);
  wrap("vkGetPhysicalDeviceFeatures2", getFeatures);
  wrap("vkUpdateDescriptorSets", updateDescriptors);
  wrap("vkCreatePipelineCache", createPipelineCache);
  wrap("vkBeginCommandBuffer", beginCommands);
  wrap("vkCmdPipelineBarrier",
       static_cast<PFN_vkCmdPipelineBarrier>(addBarrier));
  wrap("vkQueueSubmit", submit);
  wrap("vkCreateBuffer", createBuffer);
  wrap("vkGetPhysicalDeviceMemoryProperties", getMemory);
  wrap("vkGetBufferMemoryRequirements", getNeeds);
  wrap("vkAllocateMemory", allocate);
  wrap("vkCreateShaderModule", createShader);
  return found;
}
