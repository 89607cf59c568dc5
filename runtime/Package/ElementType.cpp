// The one table of element types.

#include "runtime/Package/ElementType.h"

#include <array>
#include <numeric>

namespace tilewright {
namespace {

using format::ElementType;

struct Traits {
  ElementType type = ElementType::Undefined;
  std::string_view name = "unknown";
  std::size_t bytes = 0;
  bool isFloat = false;
};

constexpr auto knownTypes = std::to_array<Traits>({
    {ElementType::F32, "f32", 4, true},
    {ElementType::F64, "f64", 8, true},
    {ElementType::F16, "f16", 2, true},
    {ElementType::BF16, "bf16", 2, true},
    {ElementType::I8, "i8", 1, false},
    {ElementType::I16, "i16", 2, false},
    {ElementType::I32, "i32", 4, false},
    {ElementType::I64, "i64", 8, false},
    {ElementType::U8, "u8", 1, false},
    {ElementType::U16, "u16", 2, false},
    {ElementType::U32, "u32", 4, false},
    {ElementType::U64, "u64", 8, false},
    {ElementType::Bool, "bool", 1, false},
    {ElementType::F8E4M3FN, "f8e4m3fn", 1, false},
    {ElementType::F8E4M3FNUZ, "f8e4m3fnuz", 1, false},
    {ElementType::F8E5M2, "f8e5m2", 1, false},
    {ElementType::F8E5M2FNUZ, "f8e5m2fnuz", 1, false},
    {ElementType::F8E8M0, "f8e8m0", 1, false},
    {ElementType::F4E2M1, "f4e2m1", 1, false},
    {ElementType::I4, "i4", 1, false},
    {ElementType::U4, "u4", 1, false},
    {ElementType::I2, "i2", 1, false},
    {ElementType::U2, "u2", 1, false},
});

Traits traitsOf(ElementType type) {
  for (const Traits &traits : knownTypes)
    if (traits.type == type)
      return traits;
  return {};
}

} // namespace

std::size_t elementBytes(ElementType type) { return traitsOf(type).bytes; }

std::string_view elementName(ElementType type) { return traitsOf(type).name; }

bool isFloat(ElementType type) { return traitsOf(type).isFloat; }

std::uint64_t byteSize(const format::OperandT &operand) {
  return operand.elements * elementBytes(operand.type);
}

std::uint64_t byteSize(const format::PortT &port) {
  return std::accumulate(port.shape.begin(), port.shape.end(),
                         std::uint64_t{elementBytes(port.type)},
                         std::multiplies<>());
}

std::uint64_t countWeightBytes(const format::PackageT &package) {
  std::uint64_t bytes = 0;
  for (const format::Segment &segment : package.weights)
    bytes += segment.bytes();
  return bytes;
}

std::string shapeText(std::span<const std::int64_t> shape) {
  std::string text;
  for (const std::int64_t extent : shape)
    text.append(text.empty() ? "" : "x").append(std::to_string(extent));
  return text.empty() ? "scalar" : text;
}

} // namespace tilewright
