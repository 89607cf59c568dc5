// The sizes and names of element types, and the sizes of the arrays that a
// package describes.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tilewright {

/// Zero for a type that this version does not know.
std::size_t elementBytes(format::ElementType type);

/// Such as "f32", "i64" or "bool".
std::string_view elementName(format::ElementType type);

/// Whether it is a float of 16 bits or more.
bool isFloat(format::ElementType type);

/// Whether it is a float of up to 8 bits, or an integer of fewer. No kernel
/// computes in such a type: its elements are codes of one byte each.
inline bool isCoded(format::ElementType type) {
  return type > format::ElementType::BF16;
}

/// These take operands and ports that have been verified.
std::uint64_t byteSize(const format::OperandT &operand);
std::uint64_t byteSize(const format::PortT &port);

/// Of all the weights as they are stored, or would be in a kit.
std::uint64_t countWeightBytes(const format::PackageT &package);

/// Such as "1x3x224x224", or "scalar".
std::string shapeText(std::span<const std::int64_t> shape);

} // namespace tilewright
