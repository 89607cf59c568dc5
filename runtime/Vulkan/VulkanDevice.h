// The Vulkan forms of the objects in Device.h, as the files of this folder
// share them.

#pragma once

#include "runtime/Device/Device.h"
#include "runtime/Vulkan/Context.h"

#include <array>

namespace tilewright::vulkan {

/// Kernels touch whole words, and no binding may be empty, so every buffer is
/// this much longer than was asked.
inline constexpr std::uint64_t bufferSlack = 4;

enum class Residence : std::uint8_t {
  Device,
  /// The device's memory, which the host writes in place where they share it.
  Shared,
  /// The host's memory, through which copies pass.
  Staging,
};

struct VulkanBuffer final : Buffer {
  VulkanBuffer(Context &context, std::uint64_t size, Residence residence);

  std::uint64_t identity;
  std::uint64_t bytes;
  Handle<VkDeviceMemory> memory;
  Handle<VkBuffer> handle;
  /// Null unless the host can reach the memory.
  std::byte *mapped = nullptr;
};

inline const VulkanBuffer &bufferAt(const Location &location) {
  return static_cast<const VulkanBuffer &>(*location.buffer);
}

/// Some bytes that a command reads or writes.
struct Touch {
  VkDescriptorBufferInfo range;
  Access access;
};

struct Pipeline {
  Handle<VkDescriptorSetLayout> bindings;
  Handle<VkPipelineLayout> layout;
  Handle<VkPipeline> handle;
};

struct VulkanDispatch final : Dispatch {
  std::uint64_t identity = 0;
  Pipeline pipeline;
  Handle<VkDescriptorPool> pool;
  VkDescriptorSet arguments = VK_NULL_HANDLE;
  std::vector<Touch> touches;
  std::array<std::uint32_t, 3> groups = {};
  /// Whether the groups along x run in rows of foldedRowGroups.
  bool foldsGroups = false;
};

std::unique_ptr<Device> createDevice(const Adapter &adapter);

/// `cached` is the contents of a pipeline cache, or empty.
std::unique_ptr<Module> buildModule(std::shared_ptr<Context> context,
                                    Variants variants,
                                    std::span<const std::byte> cached);

std::unique_ptr<Queue> makeQueue(std::shared_ptr<Context> context,
                                 Profiling profiling);

} // namespace tilewright::vulkan
