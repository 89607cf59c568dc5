// A module's sections come in a fixed order: capabilities, extensions, a few
// others, entry points, and their execution modes.

#include "runtime/Vulkan/FloatControls.h"

#include "runtime/Package/Features.h"

#include <array>
#include <cstring>
#include <set>

namespace tilewright::vulkan {
namespace {

using Words = std::vector<std::uint32_t>;

// From the specifications of SPIR-V and of SPV_KHR_float_controls.
constexpr std::size_t headerWords = 5;
constexpr std::uint32_t opExtension = 10;
constexpr std::uint32_t opEntryPoint = 15;
constexpr std::uint32_t opExecutionMode = 16;
constexpr std::uint32_t opCapability = 17;
constexpr std::uint32_t float16Capability = 9;
constexpr std::uint32_t float64Capability = 10;
constexpr std::string_view extensionName = "SPV_KHR_float_controls";

/// An execution mode, and the capability that it takes.
struct Control {
  std::uint32_t mode;
  std::uint32_t capability;
};

constexpr Control keepsSubnormals{4459, 4464};
constexpr Control keepsSpecials{4461, 4466};
constexpr Control roundsToEven{4462, 4467};

void append(Words &words, std::uint32_t opcode, const Words &operands) {
  words.push_back((static_cast<std::uint32_t>(operands.size() + 1) << 16) |
                  opcode);
  words.insert(words.end(), operands.begin(), operands.end());
}

struct Outline {
  explicit Outline(std::span<const std::uint32_t> module) {
    for (std::size_t at = headerWords, size = 0; at + 2 < module.size();
         at += size) {
      size = std::max(module[at] >> 16, 1U);
      const std::uint32_t opcode = module[at] & 0xffff;
      const std::size_t end = std::min(at + size, module.size());
      if (opcode == opCapability && entries.empty()) {
        capabilities.insert(module[at + 1]);
        capabilitiesEnd = end;
      } else if (opcode == opEntryPoint) {
        entries.push_back(module[at + 2]);
        entriesEnd = end;
      }
    }
  }

  std::set<std::uint32_t> capabilities;
  Words entries;
  std::size_t capabilitiesEnd = 0;
  std::size_t entriesEnd = 0;
};

} // namespace

Words declareFloatControls(std::span<const std::uint32_t> module,
                           const DeviceInfo &device) {
  const Outline outline(module);
  Words modes;
  std::set<std::uint32_t> capabilities;
  const auto declare = [&](Control control, std::uint32_t bits,
                           std::string_view offer) {
    if (!device.has(offer))
      return;
    capabilities.insert(control.capability);
    for (const std::uint32_t entry : outline.entries)
      append(modes, opExecutionMode, {entry, control.mode, bits});
  };
  declare(keepsSpecials, 32, feature::vulkanSpecialFloats);
  if (outline.capabilities.contains(float16Capability)) {
    declare(keepsSpecials, 16, feature::vulkanSpecialHalves);
    declare(keepsSubnormals, 16, feature::vulkanExactHalves);
    declare(roundsToEven, 16, feature::vulkanExactHalves);
  }
  if (outline.capabilities.contains(float64Capability))
    declare(keepsSpecials, 64, feature::vulkanSpecialDoubles);

  Words words(module.begin(), module.end());
  // Code in packages of version 2 may have declared them.
  if (modes.empty() || outline.capabilities.contains(keepsSpecials.capability))
    return words;
  Words name((extensionName.size() / sizeof(std::uint32_t)) + 1);
  std::memcpy(name.data(), extensionName.data(), extensionName.size());
  Words needs;
  for (const std::uint32_t capability : capabilities)
    append(needs, opCapability, {capability});
  append(needs, opExtension, name);
  const auto insert = [&](std::size_t at, const Words &more) {
    words.insert(words.begin() + static_cast<std::ptrdiff_t>(at), more.begin(),
                 more.end());
  };
  insert(outline.entriesEnd, modes);
  insert(outline.capabilitiesEnd, needs);
  return words;
}

} // namespace tilewright::vulkan
