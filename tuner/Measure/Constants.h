// A kernel's constants on the device: the true ones for checking it, and
// stand-ins for timing it.

#pragma once

#include "runtime/Device/Device.h"
#include "runtime/Package/Packing.h"
#include "tuner/Measure/Worker.h"

#include <map>

namespace tilewright::tuner {

/// In a model, a weight has left the caches by its next use. Reading each run's
/// weights from the next place in this memory times a kernel that way. It holds
/// ordinary numbers in any type, so one filling serves every kernel and layout.
class ColdMemory {
public:
  ColdMemory(const Device &device, std::uint64_t modelWeightBytes);

  /// How many places of `bytes` each a kernel should take in turn.
  std::size_t countPlaces(std::uint64_t bytes) const;
  Location place(std::size_t number, std::uint64_t bytes) const {
    return {buffer.get(), number * bytes};
  }
  /// The place that was used longest ago. Rivals share the turn, so that
  /// neither warms the caches for the other.
  std::size_t nextPlace(std::uint64_t bytes);

private:
  std::uint64_t size;
  std::uint64_t cursor = 0;
  std::unique_ptr<Buffer> buffer;
};

class PackedConstants {
public:
  /// The layout of each constant operand, by its number.
  using Layouts = std::map<std::size_t, ConstantLayout>;

  static Layouts layoutsOf(const format::KernelT &kernel,
                           const format::VariantT &variant);

  PackedConstants(const Device &device, const Problem &problem,
                  const Layouts &layouts);

  std::uint64_t bytes() const { return size; }

  /// Sets the entries of `operands` that are constants.
  void locate(std::span<Location> operands) const;
  /// Moves the weights among them to the bytes() that start at `place`.
  void substitute(Location place, std::span<Location> operands) const;

private:
  /// By operand number.
  std::map<std::size_t, std::uint64_t> offsets;
  std::vector<std::size_t> weights;
  std::uint64_t size = 0;
  std::unique_ptr<Buffer> buffer;
};

} // namespace tilewright::tuner
