// Compiles volk, creates the one instance, and turns Vulkan's results into
// Errors.

#define VOLK_IMPLEMENTATION
#include "runtime/Vulkan/Api.h"

#include "runtime/Base/Error.h"
#include "runtime/Device/Device.h"
#include "runtime/System/Process.h"
#include "runtime/System/SharedLibrary.h"

namespace tilewright::vulkan {
namespace {

bool openLoader() {
  const SharedLibrary loader = SharedLibrary::vulkanLoader();
  void *entry = loader ? loader.symbol("vkGetInstanceProcAddr") : nullptr;
  if (entry != nullptr)
    volkInitializeCustom(reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry));
  return entry != nullptr;
}

VkInstance createInstance() {
  if (!openLoader() || volkGetInstanceVersion() < VK_API_VERSION_1_1)
    return VK_NULL_HANDLE;
  const VkApplicationInfo application = {.sType =
                                             VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Tilewright",
                                         .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo request = {.sType =
                                      VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  // Unless asked, the loader hides drivers that are built on another API, such
  // as MoltenVK. What they leave out of Vulkan is graphics, and events.
  const char *const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (listExtensions(vkEnumerateInstanceExtensionProperties)
          .contains(portability)) {
    request.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    request.enabledExtensionCount = 1;
    request.ppEnabledExtensionNames = &portability;
  }
  VkInstance created = VK_NULL_HANDLE;
  if (vkCreateInstance(&request, nullptr, &created) != VK_SUCCESS)
    return VK_NULL_HANDLE;
  volkLoadInstance(created);
  return created;
}

std::string explain(VkResult result) {
  const std::string code = "result " + std::to_string(result);
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY:
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    return "(out of memory, " + code + "); free some or choose another device";
  case VK_ERROR_DEVICE_LOST:
    return "(the device was lost); open it again or choose another device";
  default:
    return "(" + code + "); update the driver or choose another device";
  }
}

} // namespace

bool isInherited() {
  static const ForkWatch origin;
  return origin.isInChild();
}

void checkNotInherited() {
  if (isInherited())
    throw forkError("Vulkan");
}

VkInstance instance() {
  checkNotInherited();
  static auto *const created = createInstance();
  return created;
}

Error failure(VkResult result, const char *action) {
  return {Fault::Device, std::string("the Vulkan driver failed to ") + action +
                             " " + explain(result)};
}

void check(VkResult result, const char *action) {
  if (result != VK_SUCCESS)
    throw failure(result, action);
}

} // namespace tilewright::vulkan
