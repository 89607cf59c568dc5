// A variant together with its built code: what a session and the tuner's worker
// both turn into launches.

#pragma once

#include "runtime/Device/Device.h"

#include <optional>

namespace tilewright {

using Dispatches = std::vector<std::unique_ptr<Dispatch>>;

class BuiltVariant {
public:
  /// Throws if `module`, which holds the variant's code, does not allow one of
  /// its launches.
  BuiltVariant(format::VariantT variant, std::shared_ptr<const Module> module);

  const format::VariantT &variant() const { return description; }

  /// The launches of one run. `operands` has a location for each of the
  /// kernel's, and `scratch` a buffer for each of the variant's scratch arrays.
  /// `faultWords`, if given, take the place of the scratch array of that role.
  Dispatches bind(const DeviceInfo &device, const format::KernelT &kernel,
                  std::span<const Location> operands,
                  std::span<const std::unique_ptr<Buffer>> scratch,
                  std::optional<Location> faultWords = {}) const;

private:
  format::VariantT description;
  std::shared_ptr<const Module> module;
};

} // namespace tilewright
