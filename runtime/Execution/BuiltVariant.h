// A variant together with its built code: what a session and the tuner's worker
// both turn into launches.

#pragma once

#include "runtime/Device/Device.h"
#include "runtime/Package/ShapedProgram.h"

#include <optional>

namespace tilewright {

using Dispatches = std::vector<std::unique_ptr<Dispatch>>;

/// A variant's work for some values of its kernel's symbols.
struct KernelSizes {
  struct Launch {
    /// Along x.
    std::uint32_t groups = 0;
    /// The kernel's typical number, scaled as the groups are.
    std::uint64_t flops = 0;
  };

  /// The kernel's operands as the variant takes them, and then its scratch.
  /// They have no location yet.
  std::vector<Argument> arrays;
  std::vector<Launch> launches;
  /// The most of any launch.
  std::uint64_t flops = 0;
};

struct StepMemory {
  /// One for each of the kernel's operands.
  std::span<const Location> operands;
  /// One for each of the variant's scratch arrays.
  std::span<const std::unique_ptr<Buffer>> scratch;
  /// These, if given, take the place of the scratch arrays of their roles.
  std::optional<Location> faultWords;
  std::optional<Location> symbols;
};

class BuiltVariant {
public:
  /// Throws if `module`, which holds the variant's code, does not allow one of
  /// its launches.
  BuiltVariant(format::VariantT variant, std::shared_ptr<const Module> module);

  const format::VariantT &variant() const { return description; }

  /// Throws an Error, whose message is a clause, if an open size is too large.
  KernelSizes measure(const DeviceInfo &device, const format::KernelT &kernel,
                      const OperandSizes &operands) const;

  /// The launches of one run. `spare` is empty, or an earlier result whose work
  /// has finished.
  Dispatches bind(const DeviceInfo &device, const KernelSizes &sizes,
                  const StepMemory &memory, Dispatches spare = {}) const;

  /// The same at the kernel's typical sizes, for scratch that starts as
  /// typicalScratch says.
  Dispatches bind(const DeviceInfo &device, const format::KernelT &kernel,
                  std::span<const Location> operands,
                  std::span<const std::unique_ptr<Buffer>> scratch) const;

private:
  format::VariantT description;
  std::shared_ptr<const Module> module;
};

/// The contents of a scratch array before a run at the kernel's typical sizes:
/// those sizes if that is its role, and otherwise `filler` throughout.
std::vector<std::byte> typicalScratch(const format::KernelT &kernel,
                                      const format::OperandT &array,
                                      std::byte filler);

} // namespace tilewright
