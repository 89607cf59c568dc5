// What a driver says of a device, in terms that are the same for every API.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright {

struct DeviceInfo {
  /// What --device takes to name exactly this device, such as opencl:0.
  std::string address;
  format::DeviceIdentityT identity;
  format::DeviceKind kind = format::DeviceKind::Other;
  /// The f32 lanes of one hardware vector of a work-item.
  std::uint32_t vectorWidth = 1;
  std::uint32_t maxGroupSize = 1;
  std::uint64_t localMemoryBytes = 0;
  std::uint64_t maxAllocationBytes = 0;
  /// The cache in front of global memory, or 0 where it is not reported.
  std::uint64_t cacheBytes = 0;
  std::vector<std::string> features;
  /// True of a CPU, and of a GPU that has no memory of its own.
  bool sharesHostMemory = false;
};

/// "gpu", "cpu" or "other".
std::string_view kindName(format::DeviceKind kind);

/// Drops the trademark signs and stray spaces that come and go between the
/// versions of a driver.
std::string normalizeName(std::string name);

} // namespace tilewright
