// Each query is defined by one vendor's extension, and is zero without it.

#include "runtime/Device/Drivers/OpenCL.h"

#include "runtime/Package/Features.h"

#include <algorithm>

namespace tilewright::opencl {

void askVendors(cl_device_id device, DeviceInfo &info) {
  const auto ask = [&](const std::string &vendor, cl_device_info name) {
    cl_uint value = 0;
    const bool answers = info.has("cl_" + vendor + "_device_attribute_query") &&
                         api().clGetDeviceInfo(device, name, sizeof value,
                                               &value, nullptr) == CL_SUCCESS;
    return answers ? value : 0;
  };
  constexpr cl_device_info pcieId = 0x4034;
  constexpr cl_device_info wavefrontWidth = 0x4043;
  constexpr cl_device_info deviceId = 0x4251;
  constexpr cl_device_info generation = 0x4000;
  constexpr cl_device_info warpSize = 0x4003;
  constexpr cl_uint volta = 7;
  if (const cl_uint id = std::max(ask("amd", pcieId), ask("intel", deviceId)))
    info.identity.hardware_id = std::to_string(id);
  info.subgroupSize = std::max(ask("amd", wavefrontWidth), ask("nv", warpSize));
  if (ask("nv", generation) >= volta) {
    info.features.push_back(feature::matrix(feature::ptxMatrices, 16, 16, 16));
    info.features.emplace_back(feature::ptxDots);
  }
}

} // namespace tilewright::opencl
