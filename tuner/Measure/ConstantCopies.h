// Many copies of a kernel's packed constants. In a model, a weight has left the
// caches by its next use; taking the copies in turn times a kernel that way.

#pragma once

#include "runtime/Device/Device.h"
#include "runtime/Package/Packing.h"
#include "tuner/Measure/Worker.h"

#include <map>

namespace tilewright::tuner {

class ConstantCopies {
public:
  /// The layout of each constant operand, by its number.
  using Layouts = std::map<std::size_t, ConstantLayout>;

  static Layouts layoutsOf(const format::KernelT &kernel,
                           const format::VariantT &variant);

  ConstantCopies(const Device &device, const Problem &problem,
                 const Layouts &layouts);

  std::size_t count() const { return copies; }

  /// Sets the entries of `operands` that are constants to one copy's.
  void locate(std::size_t copy, std::span<Location> operands) const;

  /// The copy that was used longest ago. Variants that share the copies share
  /// the turn, so that neither warms the caches for the other.
  std::size_t next() { return turn++ % copies; }

private:
  /// Within a copy, by operand number.
  std::map<std::size_t, std::uint64_t> offsets;
  std::uint64_t copyBytes = 0;
  std::size_t copies = 1;
  std::size_t turn = 0;
  std::unique_ptr<Buffer> buffer;
};

} // namespace tilewright::tuner
