// Questions about a device that need no driver, and how its names are spelt.

#include "runtime/Device/DeviceInfo.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/Features.h"

#include <algorithm>
#include <sstream>

namespace tilewright {

bool DeviceInfo::has(std::string_view feature) const {
  return std::ranges::find(features, feature) != features.end();
}

bool DeviceInfo::accepts(format::CodeFormat format) const {
  if (isHost())
    return format == format::CodeFormat::Host;
  if (identity.api == "vulkan")
    return format == format::CodeFormat::VulkanSpirv;
  return format == format::CodeFormat::OpenCLC ||
         (format == format::CodeFormat::OpenCLSpirv &&
          has(feature::openclSpirv));
}

Digest digestOf(const format::DeviceIdentityT &device) {
  return Digest().add(TILEWRIGHT_VERSION, device.api, device.vendor,
                      device.hardware_id, device.name, device.compute_units,
                      device.driver);
}

std::uint32_t countParts(const DeviceInfo &device, std::uint64_t flops,
                         std::uint32_t groups) {
  if (device.kind == format::DeviceKind::Cpu && device.identity.api != "vulkan")
    return 1;
  const std::uint64_t units = std::max(device.identity.compute_units, 1U);
  // A card with memory of its own is far faster, and its watchdog more patient.
  const std::uint64_t limit =
      submissionFlops *
      (device.sharesHostMemory ? 1 : std::max<std::uint64_t>(25, 4 * units));
  return static_cast<std::uint32_t>(std::max<std::uint64_t>(
      std::min((flops + limit - 1) / limit, groups / units), 1));
}

void checkAllocation(const DeviceInfo &device, const std::string &what,
                     std::uint64_t bytes) {
  if (bytes > device.maxAllocationBytes)
    throw Error(Fault::Device,
                what + " takes " + std::to_string(bytes) + " bytes, but " +
                    device.identity.name + " allows " +
                    std::to_string(device.maxAllocationBytes) +
                    " in one buffer; use a smaller shape or another device");
}

std::string_view kindName(format::DeviceKind kind) {
  if (kind == format::DeviceKind::Gpu)
    return "gpu";
  return kind == format::DeviceKind::Cpu ? "cpu" : "other";
}

std::string normalizeName(std::string name) {
  for (const std::string_view sign : {"(R)", "(r)", "(TM)", "(tm)", "®", "™"})
    for (auto at = name.find(sign); at != std::string::npos;
         at = name.find(sign))
      name.replace(at, sign.size(), " ");
  std::string result;
  std::istringstream words(name);
  for (std::string word; words >> word;)
    result.append(result.empty() ? "" : " ").append(word);
  return result;
}

} // namespace tilewright
