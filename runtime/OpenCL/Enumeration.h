// The way into the OpenCL back end, and all that the rest of the runtime sees
// of it.

#pragma once

#include "runtime/Device/Device.h"

namespace tilewright::opencl {

/// The devices of every platform that can build OpenCL C. A driver that fails
/// is passed over, so that it does not hide the others.
std::vector<AvailableDevice> findDevices();

} // namespace tilewright::opencl
