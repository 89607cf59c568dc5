// Finds the machine's devices, and the one that a user means. Calling any of
// this may load the drivers, which a process that links LLVM must never do.

#pragma once

#include "runtime/Device/Device.h"

namespace tilewright {

/// Every device of every API, found once. The last is the host.
const std::vector<AvailableDevice> &availableDevices();

/// Sentences on the APIs that are missing from those, as their drivers crashed.
const std::vector<std::string> &passedOverApis();

using Suitability = std::function<bool(const DeviceInfo &)>;

/// Those of `devices` that `selector` names, by position, by address, or by
/// part of their names in any case; an empty one names all. Those that `suits`
/// accepts come first, and of them GPUs, the host, OpenCL's CPUs, and last
/// Vulkan's CPUs. Throws if there is none.
std::vector<const AvailableDevice *>
rankDevices(std::span<const AvailableDevice> devices, std::string_view selector,
            const Suitability &suits = {});

/// `selector`, or if that is empty, $TILEWRIGHT_DEVICE.
std::string selectorOrDefault(std::string_view selector);

/// The best of availableDevices() for selectorOrDefault(). Naming the host
/// loads no driver, so a broken one cannot stand in its way.
const AvailableDevice &findDevice(std::string_view selector,
                                  const Suitability &suits = {});

/// Such as "opencl:0 (GeForce RTX 4090)".
std::string deviceLabel(const DeviceInfo &device);

} // namespace tilewright
