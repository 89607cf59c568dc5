// Opens the loader, creates the one instance, and turns Vulkan's results into
// Errors.

#include "runtime/Vulkan/Api.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/Process.h"
#include "runtime/Base/SharedLibrary.h"
#include "runtime/Device/Device.h"

namespace tilewright::vulkan {
namespace {

template <typename Function>
bool resolve(const Api &from, const char *name, Function &function) {
  function = reinterpret_cast<Function>(
      from.vkGetInstanceProcAddr(from.instance, name));
  return function != nullptr;
}

Api load() {
  const auto library = SharedLibrary::open("libvulkan.so.1");
  if (!library)
    return {};
  Api found;
  found.vkGetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      library->symbol("vkGetInstanceProcAddr"));
  PFN_vkCreateInstance createInstance = nullptr;
  if (found.vkGetInstanceProcAddr == nullptr ||
      !resolve(found, "vkCreateInstance", createInstance))
    return {};
  const VkApplicationInfo application = {.sType =
                                             VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Tilewright",
                                         .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo request = {
      .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
      .pApplicationInfo = &application};
  if (createInstance(&request, nullptr, &found.instance) != VK_SUCCESS)
    return {};
  bool complete = true;
#define TILEWRIGHT_RESOLVE(name) complete &= resolve(found, #name, found.name);
  TILEWRIGHT_VULKAN_FUNCTIONS(TILEWRIGHT_RESOLVE)
#undef TILEWRIGHT_RESOLVE
  return complete ? found : Api();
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

const Api &api() {
  if (isInherited())
    throw forkError("Vulkan");
  static const Api functions = load();
  return functions;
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
