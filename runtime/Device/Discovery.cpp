// Lists the device APIs that the runtime has, and applies the rules of
// --device.

#include "runtime/Device/Discovery.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/Text.h"
#include "runtime/Device/Crashes.h"
#include "runtime/Host/HostDevice.h"
#include "runtime/OpenCL/Enumeration.h"
#include "runtime/System/Process.h"
#include "runtime/Vulkan/Enumeration.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace tilewright {
namespace {

bool matches(const DeviceInfo &device, std::size_t position,
             const std::string &selector) {
  if (selector.empty())
    return true;
  // A short number is a position even where a name holds it; 4090 is not one.
  if (selector.size() <= 2 &&
      selector.find_first_not_of("0123456789") == std::string::npos)
    return position == std::stoul(selector);
  // The names of some drivers hold this word.
  if (selector == hostName)
    return device.isHost();
  return selector == device.address ||
         lowerCase(device.identity.name).find(selector) != std::string::npos;
}

/// Greater is better. On a CPU, the host's code is ready at once. OpenCL takes
/// seconds to build code that is no faster, and Vulkan's is many times slower.
auto merit(const DeviceInfo &device, const Suitability &suits) {
  const bool isOpenCL = device.identity.api == "opencl";
  const bool isGpu = device.kind == format::DeviceKind::Gpu;
  return std::tuple(!suits || suits(device), isGpu,
                    isGpu && !device.sharesHostMemory, device.isHost(),
                    isOpenCL, device.kind == format::DeviceKind::Cpu,
                    device.identity.compute_units);
}

Error noMatch(std::span<const AvailableDevice> devices,
              std::string_view selector) {
  std::string message = "no device matches '" + std::string(selector) + "'";
  const char *separator =
      devices.size() > 1
          ? "; choose from "
          : "; install an OpenCL or Vulkan driver for your GPU, or choose ";
  for (const AvailableDevice &device : devices)
    message += std::exchange(separator, ", ") + deviceLabel(device.info);
  return {Fault::Device, message};
}

struct Census {
  explicit Census(bool insists) {
    add("opencl", opencl::findDevices, insists);
    add("vulkan", vulkan::findDevices, insists);
    devices.push_back(host::findDevice());
  }

  void add(const std::string &api, std::vector<AvailableDevice> (*find)(),
           bool insists) {
    try {
      refuseIfCrashed(Suspect(api), insists);
      const CrashWatch watch{Suspect(api)};
      std::ranges::move(find(), std::back_inserter(devices));
    } catch (const Error &error) {
      passedOver.push_back("passed over all devices of " + api + ": " +
                           error.what());
    }
  }

  std::vector<AvailableDevice> devices;
  std::vector<std::string> passedOver;
};

/// The first caller decides whether drivers that have crashed are tried again.
const Census &census(bool insists = false) {
  static const Census taken(insists);
  return taken;
}

} // namespace

const std::vector<AvailableDevice> &availableDevices() {
  return census().devices;
}

const std::vector<std::string> &passedOverApis() { return census().passedOver; }

std::vector<const AvailableDevice *>
rankDevices(std::span<const AvailableDevice> devices, std::string_view selector,
            const Suitability &suits) {
  const std::string wanted = lowerCase(normalizeName(std::string(selector)));
  std::multimap<decltype(merit({}, suits)), const AvailableDevice *,
                std::greater<>>
      byMerit;
  for (std::size_t i = 0; i < devices.size(); ++i)
    if (matches(devices[i].info, i, wanted))
      byMerit.emplace(merit(devices[i].info, suits), &devices[i]);
  if (byMerit.empty())
    throw noMatch(devices, selector);
  std::vector<const AvailableDevice *> ranked;
  ranked.reserve(byMerit.size());
  for (const auto &[rank, device] : byMerit)
    ranked.push_back(device);
  return ranked;
}

std::string selectorOrDefault(std::string_view selector) {
  return selector.empty() ? environmentVariable("TILEWRIGHT_DEVICE")
                          : std::string(selector);
}

const AvailableDevice &findDevice(std::string_view selector,
                                  const Suitability &suits) {
  const std::string wanted = selectorOrDefault(selector);
  if (lowerCase(wanted) == hostName)
    return host::findDevice();
  const Census &all = census(!wanted.empty());
  try {
    return *rankDevices(all.devices, wanted, suits).front();
  } catch (const Error &error) {
    if (all.passedOver.empty())
      throw;
    throw Error(error.fault(),
                error.what() + (" (" + all.passedOver.front() + ")"));
  }
}

std::string deviceLabel(const DeviceInfo &device) {
  return device.isHost() ? device.address
                         : device.address + " (" + device.identity.name + ")";
}

} // namespace tilewright
