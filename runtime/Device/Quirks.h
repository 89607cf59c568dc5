// What the runtime knows of particular vendors and drivers, and that no query
// tells.

#pragma once

#include "runtime/Device/DeviceInfo.h"

namespace tilewright {

enum class DriverQuirk : std::uint8_t {
  MisreadsRestrict,
  KeepsOwnBinaries,
  LetsThreadsWander,
  EndsLongLoops,
};

/// `driver` is the name of the OpenCL platform, or of the Vulkan driver.
bool hasQuirk(DriverQuirk quirk, std::string_view driver,
              format::DeviceKind kind);

/// The family of the GPUs with a PCI vendor id, or empty.
std::string familyOfVendor(std::uint32_t vendor);

} // namespace tilewright
