// Finds an index that is out of range in an input, before the device sees it.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstddef>
#include <span>

namespace tilewright {

/// Throws an Error, which gives the expected range and the value found, unless
/// `bytes` keep to the port's index ranges. They have the port's size, if that
/// is fixed, and need no alignment.
void checkIndices(const format::PortT &port, std::span<const std::byte> bytes);

} // namespace tilewright
