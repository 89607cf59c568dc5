// The 16-bit floating-point formats, which C++20 has no types for, as seen from
// the host.

#pragma once

#include <cstdint>

namespace tilewright {

/// A sign bit, an exponent and `fractionBits`, laid out as in IEEE 754.
struct NarrowFloat {
  int fractionBits;

  double decode(std::uint16_t bits) const;
  /// Rounds to the nearest value, ties to even.
  std::uint16_t encode(double value) const;
};

inline constexpr NarrowFloat float16{10};
inline constexpr NarrowFloat bfloat16{7};

} // namespace tilewright
