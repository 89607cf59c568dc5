// What particular OpenCL drivers need or offer, under names that fit any.

#pragma once

#include "runtime/Device/DeviceInfo.h"
#include "runtime/OpenCL/Api.h"
#include "runtime/System/Threads.h"

namespace tilewright::opencl {

/// Adds what only vendors' extensions report: the chip's PCI id, the size of
/// its subgroups, and whether it has tensor cores.
void askVendors(cl_device_id device, DeviceInfo &info);

/// Gives each of PoCL's threads a core of its own, if it has one for each core
/// that this thread may use and POCL_AFFINITY is not set. It never fails.
void pinDriverThreads(cl_context context, cl_device_id device,
                      std::size_t threads);

/// Must live while devices are first listed. PoCL then settles two things for
/// good, from the state of the process. No OpenCL call can set them.
class DriverStart {
public:
  DriverStart();
  ~DriverStart();
  DriverStart(const DriverStart &) = delete;
  DriverStart &operator=(const DriverStart &) = delete;

private:
  /// Its threads compile kernels, which then keep up to 1 MiB on their stacks.
  LeastStack stack{std::size_t{8} << 20};
  /// It offers no device unless it can create its cache, so under a read-only
  /// home it gets a temporary one.
  bool lendsCache = false;
};

} // namespace tilewright::opencl
