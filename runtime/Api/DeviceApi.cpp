// The C API's tw_device functions.

#include "runtime/Api/Boundary.h"
#include "runtime/Api/Handles.h"
#include "runtime/Device/Discovery.h"

using namespace tilewright;
using namespace tilewright::api;

namespace {

static_assert(TW_DEVICE_GPU == static_cast<int>(format::DeviceKind::Gpu) &&
              TW_DEVICE_CPU == static_cast<int>(format::DeviceKind::Cpu) &&
              TW_DEVICE_OTHER == static_cast<int>(format::DeviceKind::Other));

/// One for each of availableDevices().
const std::vector<tw_device_info> &descriptions() {
  static const std::vector<tw_device_info> all = [] {
    std::vector<tw_device_info> list;
    for (const auto &[info, open] : availableDevices())
      list.push_back({info.address.c_str(), info.identity.name.c_str(),
                      info.identity.vendor.c_str(),
                      info.identity.driver.c_str(),
                      static_cast<tw_device_kind>(info.kind)});
    return list;
  }();
  return all;
}

} // namespace

tw_status tw_device_count(size_t *count) {
  return guard([&] { *required(count, "count") = descriptions().size(); });
}

tw_status tw_device_describe(size_t index, const tw_device_info **info) {
  return guard([&] {
    *required(info, "info") = nullptr;
    if (index >= descriptions().size())
      throw Error(Fault::Usage, "there is no device " + std::to_string(index) +
                                    "; see tw_device_count");
    *info = &descriptions()[index];
  });
}

tw_status tw_device_open(const char *selector, tw_device **device) {
  return createHandle(device, "device", [&] {
    const std::size_t index = findDevice(selector != nullptr ? selector : "");
    return std::make_unique<tw_device>(
        tw_device{availableDevices()[index].open(), &descriptions()[index]});
  });
}

void tw_device_release(tw_device *device) { delete device; }

const tw_device_info *tw_device_get_info(const tw_device *device) {
  return device != nullptr ? device->info : nullptr;
}
