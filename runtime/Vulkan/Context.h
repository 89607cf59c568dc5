// An open Vulkan device and its one queue, and owning handles that keep it
// open.

#pragma once

#include "runtime/Device/DeviceInfo.h"
#include "runtime/Vulkan/Api.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

namespace tilewright::vulkan {

/// A physical device, as it was found.
struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  std::uint32_t queueFamily = 0;
  /// Zero if the queue has no clock.
  std::uint32_t clockBits = 0;
  double secondsPerTick = 0;
};

/// Shares an object, and the context that it belongs to.
template <typename Pointer>
using Handle = std::shared_ptr<std::remove_pointer_t<Pointer>>;

class Context : public std::enable_shared_from_this<Context> {
public:
  /// Enables every feature that the adapter's info lists.
  explicit Context(Adapter found);

  const Adapter &adapter() const { return source; }
  /// Throws in a process that inherited it.
  VkDevice device() const {
    checkNotInherited();
    return opened.get();
  }

  /// Calls a vkCreate function, whose result `destroy` will take.
  template <typename Info, typename Pointer, typename Destroy>
  Handle<Pointer> create(const char *action,
                         VkResult (*function)(VkDevice, const Info *,
                                              const VkAllocationCallbacks *,
                                              Pointer *),
                         Destroy destroy, const Info &info) {
    Pointer object = VK_NULL_HANDLE;
    check(function(device(), &info, nullptr, &object), action);
    return own(object, destroy);
  }

  template <typename Pointer, typename Destroy>
  Handle<Pointer> own(Pointer object, Destroy destroy) {
    return {object, [context = shared_from_this(), destroy](Pointer owned) {
              if (!isInherited())
                destroy(context->device(), owned, nullptr);
            }};
  }

  /// Submits each of `batches` by itself, and waits for them all on `fence`.
  /// Once the device has been lost, every call throws.
  void run(std::span<const VkCommandBuffer> batches, VkFence fence);

  /// A number that no other object of this context has had.
  std::uint64_t newIdentity() { return ++identities; }

private:
  Adapter source;
  Handle<VkDevice> opened;
  VkQueue queue = VK_NULL_HANDLE;
  std::mutex submitting;
  std::atomic<bool> isLost = false;
  std::atomic<std::uint64_t> identities = 0;
};

} // namespace tilewright::vulkan
