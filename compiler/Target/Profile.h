// What the compiler assumes of a device when it chooses schedules and emits
// code. docs/targets.md gives each field's name in a profile's file.

#pragma once

#include "compiler/Target/CodeFormat.h"
#include "runtime/Device/DeviceInfo.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <filesystem>
#include <optional>
#include <set>

namespace mlir::tw {

/// Of a CPU.
constexpr int64_t cacheLineBytes = 64;

/// Kinds of schedule.
enum class Family : uint8_t {
  /// One work-item a group, with wide vectors and large private arrays.
  Cpu,
  /// Many small work-items, with no local memory or barrier.
  GpuDirect,
  /// Those, and the cooperative ones.
  Gpu,
  /// The same, with tiles in local memory wherever they apply.
  GpuLocal,
  /// The same, with a matrix unit wherever one applies.
  GpuMatrix,
};

enum class Quirk : uint8_t {
  /// Local memory is no faster than cached global memory.
  EmulatedLocalMemory,
  /// Work-items are the lanes of a CPU's vectors, and each loads by itself.
  EmulatedLanes,
  EmulatedMatrixUnits,
  /// The device reports sixteen execution units for each compute unit.
  CountsExecutionUnits,
};

struct Profile {
  using FormatId = tilewright::format::CodeFormat;

  std::string name;
  tilewright::format::DeviceKind kind = tilewright::format::DeviceKind::Gpu;
  /// The maker's built-in profile, or empty.
  std::string vendorFamily;
  /// Absent unless the profile is that of one device.
  std::optional<tilewright::format::DeviceIdentityT> device;
  /// Empty unless that device is on this machine.
  std::string address;
  int64_t computeUnits = 1;
  /// The f32 lanes that a work-item best handles at once.
  int64_t vectorWidth = 1;
  /// How many such vectors fit in a work-item's registers.
  int64_t registers = 16;
  int64_t maxGroupSize = 1;
  int64_t subgroupSize = 1;
  int64_t localMemoryBytes = 0;
  int64_t maxBindingBytes = 0;
  /// The two caches nearest to a compute unit, in bytes.
  int64_t nearCacheBytes = 0;
  int64_t farCacheBytes = 0;
  /// A GPU's compute unit: its multiply-adds in a cycle, and the work-items,
  /// 32-bit registers and local memory that its resident groups share.
  int64_t unitLanes = 1;
  int64_t unitItems = 1;
  int64_t unitRegisters = 1;
  int64_t unitLocalMemoryBytes = 1;
  std::set<std::string, std::less<>> features;
  std::set<Quirk> quirks;

  FormatId format = FormatId::OpenCLC;
  /// The family of default schedules, and whether the tuner may try no other.
  Family family = Family::Gpu;
  bool keepsToFamily = false;
  /// Of one launch. Keeping to it costs copies.
  size_t maxArguments = SIZE_MAX;

  const CodeFormat &code() const { return CodeFormat::of(format); }
  bool isCpu() const { return family == Family::Cpu; }
  bool isVulkan() const { return format == FormatId::VulkanSpirv; }
  bool isHost() const { return format == FormatId::Host; }
  /// Whether a task has room for large private arrays.
  bool hasLargeStacks() const {
    return kind == tilewright::format::DeviceKind::Cpu && !isVulkan();
  }
  bool has(std::string_view feature) const {
    return features.contains(feature);
  }
  bool has(Quirk quirk) const { return quirks.contains(quirk); }

  /// The formats that it can run, and those that are built unless others are
  /// asked for.
  bool accepts(FormatId id) const;
  SmallVector<FormatId> usualFormats() const;
  /// The same device, for code in another format; and confined to one family.
  Profile emitting(FormatId id) const;
  Profile keepingTo(Family only) const;

  /// The first of `wanted` that it has, or empty.
  std::string_view firstOf(ArrayRef<std::string_view> wanted) const;
  std::string_view halfFeature() const { return firstOf(code().halves); }
  std::string_view subgroupFeature() const { return firstOf(code().subgroups); }
  /// The rows, columns and steps of each matrix unit that this format can use.
  SmallVector<SmallVector<int64_t>> matrixShapes() const;
};

SmallVector<std::string> builtInProfileNames();
std::optional<Profile> builtInProfile(StringRef name);

/// Its queried limits, and the rest from its family's profile.
Profile profileOf(const tilewright::DeviceInfo &device);

/// Throws an Error that names the file, and the field at fault.
Profile readProfile(const std::filesystem::path &path);

} // namespace mlir::tw
