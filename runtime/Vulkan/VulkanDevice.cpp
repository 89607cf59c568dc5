// A Vulkan device, and the memory behind its buffers.

#include "runtime/Vulkan/VulkanDevice.h"

#include "runtime/Base/Error.h"

#include <set>

namespace tilewright::vulkan {
namespace {

constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

/// Best first. A device's own heap may be small, as on some integrated GPUs,
/// and any other memory is better than none.
std::vector<VkMemoryPropertyFlags> wishesFor(Residence residence) {
  if (residence == Residence::Staging)
    return {mappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, mappable};
  if (residence == Residence::Shared)
    return {mappable | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
            VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, mappable, 0};
  return {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
}

/// From the best heap that has room, and the wish that it meets.
std::pair<Handle<VkDeviceMemory>, VkMemoryPropertyFlags>
allocateMemory(Context &context, const VkMemoryRequirements &needs,
               Residence residence) {
  VkPhysicalDeviceMemoryProperties offered = {};
  vkGetPhysicalDeviceMemoryProperties(context.adapter().handle, &offered);
  std::set<std::uint32_t> tried;
  for (const VkMemoryPropertyFlags wish : wishesFor(residence))
    for (std::uint32_t type = 0; type < offered.memoryTypeCount; ++type) {
      const auto [flags, heap] = offered.memoryTypes[type];
      if (((needs.memoryTypeBits >> type) & 1U) == 0 ||
          (flags & wish) != wish ||
          needs.size > offered.memoryHeaps[heap].size ||
          !tried.insert(heap).second)
        continue;
      const VkMemoryAllocateInfo request = {
          .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
          .allocationSize = needs.size,
          .memoryTypeIndex = type};
      VkDeviceMemory memory = VK_NULL_HANDLE;
      const VkResult result =
          vkAllocateMemory(context.device(), &request, nullptr, &memory);
      if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        continue;
      check(result, "allocate a buffer");
      return {context.own(memory, vkFreeMemory), wish};
    }
  throw failure(VK_ERROR_OUT_OF_DEVICE_MEMORY, "allocate a buffer");
}

class VulkanDevice final : public Device {
public:
  explicit VulkanDevice(const Adapter &adapter)
      : context(std::make_shared<Context>(adapter)) {}

  const DeviceInfo &info() const override { return context->adapter().info; }

  std::unique_ptr<Buffer> allocate(std::uint64_t bytes) const override {
    return std::make_unique<VulkanBuffer>(*context, bytes, Residence::Device);
  }

  std::unique_ptr<Buffer>
  upload(std::uint64_t bytes,
         const std::function<void(std::byte *)> &fill) const override {
    auto buffer = std::make_unique<VulkanBuffer>(
        *context, bytes,
        info().sharesHostMemory ? Residence::Shared : Residence::Device);
    if (buffer->mapped != nullptr) {
      fill(buffer->mapped);
      return buffer;
    }
    std::vector<std::byte> contents(bytes);
    fill(contents.data());
    const std::unique_ptr<Queue> queue = createQueue(Profiling::Off);
    queue->write({buffer.get(), 0}, contents);
    queue->finish();
    return buffer;
  }

  std::unique_ptr<Buffer> borrow(std::span<const std::byte>,
                                 Access) const override {
    return nullptr;
  }

  std::unique_ptr<Module> build(Variants variants) const override {
    return buildModule(context, variants, {});
  }

  std::unique_ptr<Module>
  rebuild(Variants variants, std::span<const std::byte> binary) const override {
    return buildModule(context, variants, binary);
  }

  bool benefitsFromBinaries() const override { return true; }

  std::unique_ptr<Queue> createQueue(Profiling profiling) const override {
    return makeQueue(context, profiling);
  }

private:
  std::shared_ptr<Context> context;
};

} // namespace

VulkanBuffer::VulkanBuffer(Context &context, std::uint64_t size,
                           Residence residence)
    : identity(context.newIdentity()), bytes(size) {
  checkAllocation(context.adapter().info, "a buffer", size);
  handle = context.create(
      "create a buffer", vkCreateBuffer, vkDestroyBuffer,
      VkBufferCreateInfo{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                         .size = size + bufferSlack,
                         .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                  VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                  VK_BUFFER_USAGE_TRANSFER_DST_BIT});
  VkMemoryRequirements needs = {};
  vkGetBufferMemoryRequirements(context.device(), handle.get(), &needs);
  VkMemoryPropertyFlags flags = 0;
  std::tie(memory, flags) = allocateMemory(context, needs, residence);
  check(vkBindBufferMemory(context.device(), handle.get(), memory.get(), 0),
        "allocate a buffer");
  if ((flags & mappable) == 0)
    return;
  void *address = nullptr;
  check(vkMapMemory(context.device(), memory.get(), 0, VK_WHOLE_SIZE, 0,
                    &address),
        "map a buffer");
  mapped = static_cast<std::byte *>(address);
}

std::unique_ptr<Device> createDevice(const Adapter &adapter) {
  return std::make_unique<VulkanDevice>(adapter);
}

} // namespace tilewright::vulkan
