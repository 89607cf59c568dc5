// The C API's version, its errors and its tw_device functions.

#include "runtime/Api/Boundary.h"
#include "runtime/Api/Handles.h"
#include "runtime/Device/Crashes.h"
#include "runtime/Device/Discovery.h"

using namespace tilewright;
using namespace tilewright::api;

namespace {

static_assert(TW_DEVICE_GPU == static_cast<int>(format::DeviceKind::Gpu) &&
              TW_DEVICE_CPU == static_cast<int>(format::DeviceKind::Cpu) &&
              TW_DEVICE_OTHER == static_cast<int>(format::DeviceKind::Other));

std::unique_ptr<tw_device> open(const AvailableDevice &device, bool isNamed) {
  auto handle = std::make_unique<tw_device>();
  refuseIfCrashed(Suspect(device.info), isNamed);
  const CrashWatch watch{Suspect(device.info)};
  handle->open(device);
  handle->info = describe(device.info);
  handle->isNamed = isNamed;
  return handle;
}

std::unique_ptr<tw_device> openBest() {
  for (const AvailableDevice *device : rankDevices(availableDevices(), "")) {
    try {
      return open(*device, /*isNamed=*/false);
    } catch (const Error &) {
      // Loading a model meets this failure again, and reports it.
      continue;
    }
  }
  throw Error(Fault::Device, "no device could be opened");
}

} // namespace

std::shared_ptr<const Device>
tw_device::open(const AvailableDevice &available) const {
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const Device> &device = opened[available.info.address];
  if (!device)
    device = available.open();
  return device;
}

const tw_device_info *api::describe(const DeviceInfo &device) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<DeviceInfo, tw_device_info>> known;
  const std::scoped_lock lock(mutex);
  const auto [entry, isNew] =
      known.try_emplace(device.address, device, tw_device_info{});
  auto &[copy, info] = entry->second;
  if (isNew)
    info = {copy.address.c_str(), copy.identity.name.c_str(),
            copy.identity.vendor.c_str(), copy.identity.driver.c_str(),
            static_cast<tw_device_kind>(copy.kind)};
  return &info;
}

const char *tw_version() { return TILEWRIGHT_VERSION; }

const char *tw_last_error() { return latestFailure(); }

tw_status tw_device_count(size_t *count) {
  return guard([&] { *required(count, "count") = availableDevices().size(); });
}

tw_status tw_device_describe(size_t index, const tw_device_info **info) {
  return guard([&] {
    *required(info, "info") = nullptr;
    if (index >= availableDevices().size())
      throw Error(Fault::Usage, "there is no device " + std::to_string(index) +
                                    "; see tw_device_count");
    *info = describe(availableDevices()[index].info);
  });
}

tw_status tw_device_open(const char *selector, tw_device **device) {
  return createHandle(device, "device", [&] {
    const std::string wanted =
        selectorOrDefault(selector != nullptr ? selector : "");
    return wanted.empty() ? openBest()
                          : open(findDevice(wanted), /*isNamed=*/true);
  });
}

void tw_device_release(tw_device *device) { delete device; }

const tw_device_info *tw_device_get_info(const tw_device *device) {
  return device != nullptr ? device->info : nullptr;
}
