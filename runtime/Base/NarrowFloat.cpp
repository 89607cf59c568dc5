// Converts between 16-bit floats and doubles, which hold each of them exactly.

#include "runtime/Base/NarrowFloat.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace tilewright {
namespace {

constexpr int signBit = 0x8000;

int bias(int fractionBits) { return (1 << (14 - fractionBits)) - 1; }
int infinityBits(int fractionBits) { return signBit - (1 << fractionBits); }

/// Whole tensors pass through here, and ldexp is several times slower.
double twoTo(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent)
                               << 52);
}

} // namespace

double NarrowFloat::decode(std::uint16_t bits) const {
  const int magnitude = bits & ~signBit;
  if (magnitude > infinityBits(fractionBits))
    return std::numeric_limits<double>::quiet_NaN();
  const double sign = (bits & signBit) != 0 ? -1 : 1;
  if (magnitude == infinityBits(fractionBits))
    return sign * std::numeric_limits<double>::infinity();
  // Subnormals have the scale of the first binade, without its leading one.
  const int binade = std::max(magnitude >> fractionBits, 1);
  const int significand = magnitude - ((binade - 1) << fractionBits);
  return sign * significand * twoTo(binade - bias(fractionBits) - fractionBits);
}

std::uint16_t NarrowFloat::encode(double value) const {
  const int sign = std::signbit(value) ? signBit : 0;
  int magnitude = infinityBits(fractionBits);
  if (std::isnan(value)) {
    magnitude |= 1 << (fractionBits - 1);
  } else if (std::isfinite(value)) {
    const int least = 1 - bias(fractionBits);
    const int exponent = std::max(std::ilogb(value), least);
    // A significand that rounds up to two carries into the exponent.
    const auto significand = static_cast<int>(
        std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent)));
    magnitude =
        std::min(magnitude, ((exponent - least) << fractionBits) + significand);
  }
  return static_cast<std::uint16_t>(sign | magnitude);
}

} // namespace tilewright
