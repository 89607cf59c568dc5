// Vulkan's functions, which volk finds in the loader when the program runs.
// They go through the loader, and so serve every device. Call them only on a
// handle from instance() or a Context, which check for a fork.

#pragma once

#include "runtime/Vulkan/VolkNames.h"
#include <volk.h>

#include "runtime/Base/Error.h"

#include <cstdint>
#include <set>
#include <vector>

namespace tilewright::vulkan {

/// Null if the machine has no loader, or no driver, for Vulkan 1.1. It lives
/// until the process ends.
VkInstance instance();

/// Whether this process was forked after it first used Vulkan. What it inherits
/// must be left as it is.
bool isInherited();
/// Throws if so.
void checkNotInherited();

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

/// Those of the instance, or of a device if one is given.
std::set<std::string> listExtensions(auto function, auto... device) {
  std::set<std::string> names;
  for (const VkExtensionProperties &extension :
       enumerate(VkExtensionProperties{}, function, device..., nullptr))
    names.insert(extension.extensionName);
  return names;
}

/// Puts `extension` into the chain of structures that starts at `head`.
void chain(auto &head, auto &extension) {
  extension.pNext = const_cast<void *>(head.pNext);
  head.pNext = &extension;
}

} // namespace tilewright::vulkan
