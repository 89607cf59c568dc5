// The built-in profiles, and the profile of a device at hand.

#include "compiler/Schedule/Profile.h"

#include <bit>

namespace mlir::tw {
namespace {

using tilewright::format::DeviceKind;

Profile genericCpu() {
  return {.name = "generic-cpu",
          .kind = DeviceKind::Cpu,
          .computeUnits = 8,
          .vectorWidth = 8,
          .registers = 16};
}

Profile genericGpu() {
  return {.name = "generic-gpu",
          .kind = DeviceKind::Gpu,
          .computeUnits = 16,
          .vectorWidth = 4,
          .registers = 16,
          .maxGroupSize = 64};
}

} // namespace

std::optional<Profile> builtInProfile(StringRef name) {
  for (const Profile &profile : {genericCpu(), genericGpu()})
    if (profile.name == name)
      return profile;
  return std::nullopt;
}

Profile profileOf(const tilewright::DeviceInfo &device) {
  Profile profile =
      device.kind == DeviceKind::Cpu ? genericCpu() : genericGpu();
  profile.name = device.identity.name;
  profile.kind = device.kind;
  profile.device = device.identity;
  profile.computeUnits = std::max(device.identity.compute_units, 1U);
  profile.maxGroupSize = std::clamp(device.maxGroupSize, 1U, 256U);
  if (!profile.isCpu())
    return profile;
  // OpenCL reports neither registers nor inner caches. AVX-512 has 32
  // registers, as has the 4-wide NEON; AVX2 has 16.
  profile.vectorWidth = std::bit_floor(std::clamp(device.vectorWidth, 4U, 16U));
  profile.registers = profile.vectorWidth == 8 ? 16 : 32;
  if (profile.vectorWidth == 16)
    profile.farCacheBytes = 1 << 20;
  return profile;
}

} // namespace mlir::tw
