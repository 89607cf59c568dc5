// What the compiler assumes of a device when it chooses schedules.

#pragma once

#include "runtime/Device/DeviceInfo.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

#include <optional>

namespace mlir::tw {

struct Profile {
  std::string name;
  tilewright::format::DeviceKind kind = tilewright::format::DeviceKind::Gpu;
  /// Absent for a built-in profile.
  std::optional<tilewright::format::DeviceIdentityT> device;
  int64_t computeUnits = 1;
  /// The f32 lanes that a work-item best handles at once.
  int64_t vectorWidth = 1;
  /// How many such vectors fit in a work-item's registers.
  int64_t registers = 16;
  int64_t maxGroupSize = 1;
  /// The two caches nearest to a compute unit, in bytes.
  int64_t nearCacheBytes = 32 << 10;
  int64_t farCacheBytes = 512 << 10;

  bool isCpu() const { return kind == tilewright::format::DeviceKind::Cpu; }
};

/// generic-cpu and generic-gpu.
std::optional<Profile> builtInProfile(StringRef name);

Profile profileOf(const tilewright::DeviceInfo &device);

} // namespace mlir::tw
