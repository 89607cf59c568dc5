// Gives each of PoCL's threads a core of its own. They sleep between launches,
// and Linux often wakes two on one core, which halves a short kernel's speed.

#pragma once

#include "runtime/OpenCL/Api.h"

namespace tilewright::opencl {

/// Does nothing unless the device has one thread for each core that this thread
/// may use, or if the user has set POCL_AFFINITY. It never fails.
void pinPoclThreads(cl_context context, cl_device_id device,
                    std::size_t threads);

} // namespace tilewright::opencl
