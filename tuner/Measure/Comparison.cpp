// Compares arrays element by element. It runs for every candidate, so the loop
// is compiled once for each type of float.

#include "tuner/Measure/Comparison.h"

#include "runtime/Base/NarrowFloat.h"
#include "runtime/Package/ElementType.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tilewright::tuner {
namespace {

using Bytes = std::span<const std::byte>;
using format::ElementType;

template <typename Value>
Value load(Bytes array, std::size_t index) {
  Value value;
  std::memcpy(&value, array.data() + (index * sizeof value), sizeof value);
  return value;
}

/// Calls `use` with a function that reads elements of a float type, and with
/// the type's relative tolerance.
auto withFloatReader(ElementType type, const auto &use) {
  constexpr double tolerance = 1e-4;
  if (type == ElementType::F32)
    return use([](Bytes a, std::size_t i) { return load<float>(a, i); },
               tolerance);
  if (type == ElementType::F64)
    return use([](Bytes a, std::size_t i) { return load<double>(a, i); },
               tolerance);
  const NarrowFloat narrow = type == ElementType::F16 ? float16 : bfloat16;
  return use(
      [narrow](Bytes a, std::size_t i) {
        return narrow.decode(load<std::uint16_t>(a, i));
      },
      std::ldexp(2.0, -narrow.fractionBits));
}

std::size_t countCloseFloats(ElementType type, Bytes expected, Bytes found,
                             std::size_t count, std::size_t outliers) {
  return withFloatReader(type, [&](const auto &read, double tolerance) {
    double largest = 0;
    for (std::size_t i = 0; i < count; ++i)
      if (const double size = std::abs(read(expected, i));
          size > largest && std::isfinite(size))
        largest = size;
    for (std::size_t i = 0; i < count; ++i) {
      const double a = read(expected, i);
      const double b = read(found, i);
      const bool close = std::abs(a - b) <= tolerance * largest || a == b ||
                         (std::isnan(a) && std::isnan(b));
      if (!close && (!std::isfinite(a - b) || outliers-- == 0))
        return i;
    }
    return count;
  });
}

std::size_t countEqual(std::size_t size, Bytes expected, Bytes found,
                       std::size_t count, std::size_t outliers) {
  for (std::size_t i = 0; i < count; ++i)
    if (std::memcmp(&expected[i * size], &found[i * size], size) != 0 &&
        outliers-- == 0)
      return i;
  return count;
}

} // namespace

std::optional<std::size_t> findMismatch(ElementType type, Bytes expected,
                                        Bytes found, std::size_t outliers) {
  const std::size_t size = elementBytes(type);
  const std::size_t count = std::min(expected.size(), found.size()) / size;
  const std::size_t matching =
      isFloat(type) ? countCloseFloats(type, expected, found, count, outliers)
                    : countEqual(size, expected, found, count, outliers);
  if (matching == count && expected.size() == found.size())
    return std::nullopt;
  return matching;
}

std::string elementText(ElementType type, Bytes array, std::size_t index) {
  if (isFloat(type))
    return withFloatReader(type, [&](const auto &read, double) {
      return fmt::format("{}", read(array, index));
    });
  std::uint64_t bits = 0;
  std::memcpy(&bits, array.data() + (index * elementBytes(type)),
              elementBytes(type));
  return fmt::format("{:#x}", bits);
}

} // namespace tilewright::tuner
