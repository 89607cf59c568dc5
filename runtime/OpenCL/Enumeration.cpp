// Lists OpenCL devices, and describes each as a DeviceInfo.

#include "runtime/OpenCL/Enumeration.h"

#include "runtime/Base/Error.h"
#include "runtime/Device/Drivers/OpenCL.h"
#include "runtime/Device/Quirks.h"
#include "runtime/OpenCL/OpenCLDevice.h"
#include "runtime/Package/Features.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <sstream>

namespace tilewright::opencl {
namespace {

/// Calls a clGet...IDs function. A failure gives an empty list.
template <typename Id, typename Function, typename... Arguments>
std::vector<Id> listIds(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0)
    return {};
  std::vector<Id> ids(count);
  if (function(arguments..., count, ids.data(), nullptr) != CL_SUCCESS)
    return {};
  return ids;
}

template <typename Value>
Value property(cl_device_id device, cl_device_info name) {
  return query<Value>(api().clGetDeviceInfo, device, name);
}

std::string textProperty(cl_device_id device, cl_device_info name) {
  return normalizeName(queryText(api().clGetDeviceInfo, device, name));
}

bool takesSpirv(cl_device_id device) {
  constexpr cl_device_info intermediateLanguages = 0x105b;
  try {
    return property<cl_uint>(device, CL_DEVICE_ADDRESS_BITS) == 64 &&
           textProperty(device, intermediateLanguages).find("SPIR-V") !=
               std::string::npos;
  } catch (const Error &) {
    return false;
  }
}

std::vector<std::string> extensionsOf(cl_device_id device) {
  std::istringstream words(textProperty(device, CL_DEVICE_EXTENSIONS));
  std::vector<std::string> names(std::istream_iterator<std::string>(words), {});
  std::erase(names, feature::openclSpirv);
  if (takesSpirv(device))
    names.emplace_back(feature::openclSpirv);
  return names;
}

format::DeviceKind kindOf(cl_device_id device) {
  const auto type = property<cl_device_type>(device, CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_GPU) != 0)
    return format::DeviceKind::Gpu;
  return (type & CL_DEVICE_TYPE_CPU) != 0 ? format::DeviceKind::Cpu
                                          : format::DeviceKind::Other;
}

DeviceInfo describe(cl_device_id device) {
  DeviceInfo info;
  info.features = extensionsOf(device);
  info.identity.api = "opencl";
  info.identity.vendor = textProperty(device, CL_DEVICE_VENDOR);

  info.identity.name = textProperty(device, CL_DEVICE_NAME);
  info.identity.compute_units =
      property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
  info.identity.driver = textProperty(device, CL_DRIVER_VERSION);
  info.kind = kindOf(device);
  if (info.kind == format::DeviceKind::Gpu)
    info.family =
        familyOfVendor(property<cl_uint>(device, CL_DEVICE_VENDOR_ID));
  askVendors(device, info);
  info.vectorWidth = std::max<cl_uint>(
      1, property<cl_uint>(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT));
  info.maxGroupSize = static_cast<std::uint32_t>(
      property<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  info.localMemoryBytes = property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE);
  info.maxAllocationBytes =
      property<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  info.cacheBytes = property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
  info.sharesHostMemory =
      property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE;
  return info;
}

std::optional<DeviceInfo> describeIfUsable(cl_device_id device) {
  try {
    for (const cl_device_info needed :
         {CL_DEVICE_AVAILABLE, CL_DEVICE_COMPILER_AVAILABLE,
          CL_DEVICE_ENDIAN_LITTLE})
      if (property<cl_bool>(device, needed) == CL_FALSE)
        return std::nullopt;
    return describe(device);
  } catch (const Error &) {
    return std::nullopt;
  }
}

} // namespace

std::vector<AvailableDevice> findDevices() {
  std::vector<AvailableDevice> devices;
  if (!isAvailable())
    return devices;
  const DriverStart start;
  for (cl_platform_id platform :
       listIds<cl_platform_id>(api().clGetPlatformIDs))
    for (cl_device_id id : listIds<cl_device_id>(api().clGetDeviceIDs, platform,
                                                 CL_DEVICE_TYPE_ALL))
      if (std::optional<DeviceInfo> info = describeIfUsable(id)) {
        info->address = "opencl:" + std::to_string(devices.size());
        devices.push_back({*info, [platform, id, copy = *info] {
                             return createDevice(platform, id, copy);
                           }});
      }
  return devices;
}

} // namespace tilewright::opencl
