// What a driver says of a device, in terms that are the same for every API.

#pragma once

#include "runtime/Base/Checksum.h"
#include "runtime/Package/Variant.h"

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright {

/// The API, the address and the name of the device that needs no driver.
inline constexpr std::string_view hostName = "host";

/// A tenth of a second's work for the smallest GPUs. Those of phones are reset
/// after about half a second.
inline constexpr std::uint64_t submissionFlops = 2'000'000'000;

struct DeviceInfo {
  /// What --device takes to name exactly this device, such as opencl:0.
  std::string address;
  format::DeviceIdentityT identity;
  format::DeviceKind kind = format::DeviceKind::Other;
  /// The built-in profile of its maker's GPUs, or empty.
  std::string family;
  /// The f32 lanes of one hardware vector of a work-item.
  std::uint32_t vectorWidth = 1;
  /// Work-items that run in lockstep, or 0 where that is not reported.
  std::uint32_t subgroupSize = 0;
  std::uint32_t maxGroupSize = 1;
  std::uint64_t localMemoryBytes = 0;
  std::uint64_t maxAllocationBytes = 0;
  /// Vulkan's limits on a launch's arguments; OpenCL has none that matter.
  std::uint64_t maxBindingBytes = UINT64_MAX;
  std::uint32_t maxBindings = UINT32_MAX;
  /// Of an argument's offset, in bytes.
  std::uint64_t alignment = operandAlignment;
  /// The cache in front of global memory, or 0 where it is not reported.
  std::uint64_t cacheBytes = 0;
  std::vector<std::string> features;
  /// True of a CPU, and of a GPU that has no memory of its own.
  bool sharesHostMemory = false;

  bool isHost() const { return identity.api == hostName; }
  bool has(std::string_view feature) const;
  bool accepts(format::CodeFormat format) const;
};

/// Starts a digest that holds for one device, under one version of its driver
/// and of the runtime, which decides how code is built.
Digest digestOf(const format::DeviceIdentityT &device);

/// Into how many submissions a launch of `groups` along x must be cut, if no
/// watchdog is to reset the device in the middle of its `flops`.
std::uint32_t countParts(const DeviceInfo &device, std::uint64_t flops,
                         std::uint32_t groups);

/// Throws an Error that names `what` unless one buffer can hold `bytes`.
void checkAllocation(const DeviceInfo &device, const std::string &what,
                     std::uint64_t bytes);

/// "gpu", "cpu" or "other".
std::string_view kindName(format::DeviceKind kind);

/// Drops the trademark signs and stray spaces that come and go between the
/// versions of a driver.
std::string normalizeName(std::string name);

} // namespace tilewright
