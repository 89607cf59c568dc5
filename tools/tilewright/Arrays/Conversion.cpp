// Converts element by element through a long double, which holds every value of
// every element type exactly.

#include "tools/tilewright/Arrays/Conversion.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/NarrowFloat.h"
#include "runtime/Package/ElementType.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>

namespace tilewright::arrays {
namespace {

using format::ElementType;
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

/// Reads and writes elements of one type. Writing rounds or saturates.
struct Codec {
  Exact (*load)(const std::byte *);
  void (*store)(Exact, std::byte *);
};

template <typename Value>
constexpr Codec native = {[](const std::byte *at) {
                            Value value;
                            std::memcpy(&value, at, sizeof value);
                            return static_cast<Exact>(value);
                          },
                          [](Exact exact, std::byte *at) {
                            using Limits = std::numeric_limits<Value>;
                            if constexpr (Limits::is_integer)
                              exact = std::clamp<Exact>(exact, Limits::min(),
                                                        Limits::max());
                            const auto value = static_cast<Value>(exact);
                            std::memcpy(at, &value, sizeof value);
                          }};

template <const NarrowFloat &Format>
constexpr Codec narrow = {[](const std::byte *at) -> Exact {
                            return Format.decode(static_cast<std::uint16_t>(
                                native<std::uint16_t>.load(at)));
                          },
                          [](Exact exact, std::byte *at) {
                            native<std::uint16_t>.store(
                                Format.encode(static_cast<double>(exact)), at);
                          }};

Codec codecOf(ElementType type) {
  switch (type) {
  case ElementType::F16:
    return narrow<float16>;
  case ElementType::BF16:
    return narrow<bfloat16>;
  case ElementType::F32:
    return native<float>;
  case ElementType::F64:
    return native<double>;
  case ElementType::I8:
    return native<std::int8_t>;
  case ElementType::I16:
    return native<std::int16_t>;
  case ElementType::I32:
    return native<std::int32_t>;
  case ElementType::I64:
    return native<std::int64_t>;
  case ElementType::U8:
    return native<std::uint8_t>;
  case ElementType::U16:
    return native<std::uint16_t>;
  case ElementType::U32:
    return native<std::uint32_t>;
  case ElementType::U64:
    return native<std::uint64_t>;
  case ElementType::Bool:
    return native<bool>;
  default:
    break;
  }
  throw std::invalid_argument("an array has no element type");
}

} // namespace

std::vector<std::byte> convert(std::span<const std::byte> elements,
                               ElementType from, ElementType to) {
  if (isCoded(to))
    throw Error(
        Fault::Input,
        fmt::format("expected type {}, but found {}; give its bits as u8",
                    elementName(to), elementName(from)));
  if (from == ElementType::Bool || (isFloat(from) && !isFloat(to)))
    throw Error(Fault::Input,
                fmt::format("expected type {}, but found {}; convert the array",
                            elementName(to), elementName(from)));
  const Codec source = codecOf(from);
  const Codec target = codecOf(to);
  const std::size_t fromBytes = elementBytes(from);
  const std::size_t toBytes = elementBytes(to);
  const bool mustBeExact = !isFloat(from);
  const std::size_t count = elements.size() / fromBytes;
  std::vector<std::byte> result(count * toBytes);
  for (std::size_t i = 0; i < count; ++i) {
    const Exact value = source.load(&elements[i * fromBytes]);
    target.store(value, &result[i * toBytes]);
    if (mustBeExact && target.load(&result[i * toBytes]) != value)
      throw Error(Fault::Input,
                  fmt::format("expected type {}, but found {} with the value "
                              "{:.0f}, which does not fit; check the array",
                              elementName(to), elementName(from), value));
  }
  return result;
}

} // namespace tilewright::arrays
