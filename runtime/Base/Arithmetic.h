// Arithmetic on sizes and offsets, including those that come from a file and
// may be absurd.

#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace tilewright {

constexpr std::uint64_t alignUp(std::uint64_t value, std::uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// Whether `size` bytes from `offset` lie within `total` bytes.
constexpr bool fitsWithin(std::uint64_t offset, std::uint64_t size,
                          std::uint64_t total) {
  return offset <= total && size <= total - offset;
}

/// The most elements of any array. Sizes in bytes then cannot overflow.
inline constexpr std::uint64_t maxElements = std::uint64_t{1} << 48;

/// The product of `extents`, unless one is negative or it exceeds maxElements.
inline std::optional<std::uint64_t>
countElements(std::span<const std::int64_t> extents) {
  std::uint64_t count = 1;
  for (const std::int64_t extent : extents)
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count) ||
        count > maxElements)
      return std::nullopt;
  return count;
}

} // namespace tilewright
