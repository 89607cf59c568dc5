// Finds the machine's devices, and the one that a user means. Calling any of
// this loads the drivers, which a process that links LLVM must never do.

#pragma once

#include "runtime/Device/Device.h"

namespace tilewright {

/// Every device of every API, found once. Empty if there is no driver.
const std::vector<AvailableDevice> &availableDevices();

/// The position in `devices` of the one that `selector` names: by position, by
/// address, or by part of its name in any case. Among several, and for an empty
/// selector, the best GPU comes first and then a CPU. Throws if there is none.
std::size_t selectDevice(std::span<const AvailableDevice> devices,
                         std::string_view selector);

/// Selects among availableDevices(). An empty selector means
/// $TILEWRIGHT_DEVICE, if that is set.
std::size_t findDevice(std::string_view selector);

std::unique_ptr<Device> openDevice(std::string_view selector);

} // namespace tilewright
