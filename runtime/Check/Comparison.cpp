// Compares arrays element by element. It runs for every candidate, so the loop
// is compiled once for each type of float.

#include "runtime/Check/Comparison.h"

#include "runtime/Base/NarrowFloat.h"
#include "runtime/Package/ElementType.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

namespace tilewright {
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
/// the least relative tolerance that the type's rounding calls for.
auto withFloatReader(ElementType type, const auto &use) {
  if (type == ElementType::F32)
    return use([](Bytes a, std::size_t i) { return load<float>(a, i); }, 0.0);
  if (type == ElementType::F64)
    return use([](Bytes a, std::size_t i) { return load<double>(a, i); }, 0.0);
  const NarrowFloat narrow = type == ElementType::F16 ? float16 : bfloat16;
  return use(
      [narrow](Bytes a, std::size_t i) {
        return narrow.decode(load<std::uint16_t>(a, i));
      },
      std::ldexp(2.0, -narrow.fractionBits));
}

/// Elements that are skipped together where their bits are the same.
constexpr std::size_t blockElements = 16;

std::size_t countCloseFloats(ElementType type, Bytes expected, Bytes found,
                             std::size_t count, std::size_t outliers,
                             double bound, double relative) {
  const std::size_t size = elementBytes(type);
  return withFloatReader(type, [&](const auto &read, double) {
    for (std::size_t i = 0; i < count; ++i) {
      if (i % blockElements == 0 && i + blockElements <= count &&
          std::memcmp(&expected[i * size], &found[i * size],
                      blockElements * size) == 0) {
        i += blockElements - 1;
        continue;
      }
      const double a = read(expected, i);
      const double b = read(found, i);
      const bool close = std::abs(a - b) - (relative * std::abs(a)) <= bound ||
                         a == b || (std::isnan(a) && std::isnan(b));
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

double errorBound(ElementType type, Bytes expected, double tolerance) {
  if (!isFloat(type))
    return 0;
  const std::size_t count = expected.size() / elementBytes(type);
  return withFloatReader(type, [&](const auto &read, double least) {
    double largest = 0;
    for (std::size_t i = 0; i < count; ++i)
      if (const double size = std::abs(read(expected, i));
          size > largest && std::isfinite(size))
        largest = size;
    return std::max(tolerance, least) * largest;
  });
}

std::optional<std::size_t> findMismatch(ElementType type, Bytes expected,
                                        Bytes found, std::size_t outliers,
                                        std::optional<double> bound,
                                        double relative) {
  const std::size_t size = elementBytes(type);
  const std::size_t count = std::min(expected.size(), found.size()) / size;
  const std::size_t matching =
      isFloat(type)
          ? countCloseFloats(type, expected, found, count, outliers,
                             bound ? *bound : errorBound(type, expected),
                             relative)
          : countEqual(size, expected, found, count, outliers);
  if (matching == count && expected.size() == found.size())
    return std::nullopt;
  return matching;
}

std::vector<double> magnitudes(ElementType type, Bytes array) {
  const std::size_t size = elementBytes(type);
  std::vector<double> sizes(array.size() / size);
  if (isFloat(type))
    withFloatReader(type, [&](const auto &read, double) {
      for (std::size_t i = 0; i < sizes.size(); ++i)
        sizes[i] = std::abs(read(array, i));
    });
  else
    for (std::size_t at = 0; at < array.size(); ++at)
      if (array[at] != std::byte{0})
        sizes[at / size] = 1;
  return sizes;
}

std::string elementText(ElementType type, Bytes array, std::size_t index) {
  const auto spell = [](auto... number) {
    std::array<char, 32> text = {};
    char *start = text.data();
    return std::string(
        start, std::to_chars(start, start + text.size(), number...).ptr);
  };
  if (isFloat(type))
    return withFloatReader(type, [&](const auto &read, double) {
      return spell(read(array, index));
    });
  std::uint64_t bits = 0;
  std::memcpy(&bits, array.data() + (index * elementBytes(type)),
              elementBytes(type));
  return "0x" + spell(bits, 16);
}

} // namespace tilewright
