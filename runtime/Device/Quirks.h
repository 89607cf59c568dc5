// What the runtime knows of particular vendors and drivers, and that no query
// tells. Code that only one of them needs is in Drivers/.

#pragma once

#include "runtime/Device/DeviceInfo.h"

namespace tilewright {

enum class DriverQuirk : std::uint8_t {
  MisreadsRestrict,
  KeepsOwnBinaries,
  LetsThreadsWander,
  SleepsBetweenCommands,
  EndsLongLoops,
};

/// `driver` is the name of the OpenCL platform, or of the Vulkan driver.
bool hasQuirk(DriverQuirk quirk, std::string_view driver,
              format::DeviceKind kind);

/// The family of the GPUs with a PCI vendor id, or empty.
std::string familyOfVendor(std::uint32_t vendor);

/// Keeps thousands of candidates out of the user's driver caches. A driver that
/// needs a cache gets `folder`. Call these two before any driver is loaded.
void divertDriverCaches(const std::string &folder);
void forbidPinning();

/// Of the variables that hide some of a machine's GPUs from this process.
Digest digestOfVisibleGpus();

} // namespace tilewright
