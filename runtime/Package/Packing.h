// Rearranges a stored constant into the order in which a variant reads it.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstddef>
#include <cstdint>
#include <span>

namespace tilewright {

/// A constant operand as one variant wants it. Equal layouts turn equal bytes
/// into equal bytes.
class ConstantLayout {
public:
  /// The variant must have been verified against the kernel.
  ConstantLayout(const format::KernelT &kernel, const format::VariantT &variant,
                 std::size_t operand);

  format::ElementType packedType() const {
    return taps.empty() ? type : format::ElementType::F32;
  }
  std::uint64_t packedBytes() const;

  /// Fills the packedBytes() bytes at `packed`.
  void pack(std::span<const std::byte> stored, std::byte *packed) const;

  bool operator==(const ConstantLayout &) const = default;

  struct Loop {
    std::int64_t extent;
    std::int64_t stride;

    bool operator==(const Loop &) const = default;
  };

private:
  void addLoop(Loop inner);
  std::uint64_t blockElements() const;
  void gatherFloats(std::span<const std::byte> stored, std::int64_t first,
                    std::span<float> out) const;
  void packMixed(std::span<const std::byte> stored, std::byte *packed) const;

  /// Of the stored elements.
  format::ElementType type;
  std::size_t elementSize;
  std::int64_t origin = 0;
  /// Outermost first, and never empty.
  std::vector<Loop> loops = {{1, 1}};
  /// With taps, `blocks` and then the rows of `mix` lie outside those loops.
  Loop blocks = {1, 0};
  std::vector<std::int64_t> taps;
  std::vector<float> mix;
};

} // namespace tilewright
