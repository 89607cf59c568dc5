// Has a driver compile variants ahead of time, inside the worker.

#pragma once

#include "runtime/Execution/BuiltVariant.h"

namespace tilewright::tuner {

/// Some drivers finish compiling only at the first launch.
void runOnce(const Device &device, const format::KernelT &kernel,
             const BuiltVariant &code);

/// As Worker::buildBinary. A variant that the driver refuses once it is built
/// is left out of the binary's list.
format::DeviceBinaryT
makeBinary(const Device &device,
           std::span<const std::unique_ptr<format::KernelT>> kernels,
           std::span<const std::unique_ptr<format::VariantT>> variants);

} // namespace tilewright::tuner
