// Asks a driver to keep NaNs, infinities and signed zeros. A module may ask
// only for what its device has, so portable code cannot say so itself.

#pragma once

#include "runtime/Device/DeviceInfo.h"

#include <span>

namespace tilewright::vulkan {

/// `module`, with the controls that `device` has for the types that it uses.
std::vector<std::uint32_t>
declareFloatControls(std::span<const std::uint32_t> module,
                     const DeviceInfo &device);

} // namespace tilewright::vulkan
