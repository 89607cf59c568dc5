// Converts an input to the model's element type, where that keeps its meaning.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstddef>
#include <span>
#include <vector>

namespace tilewright::arrays {

/// Floats are rounded to another float type. Integers become any type that
/// holds each of them exactly. Anything else throws an Error that gives the
/// expected and found types, with no file name in it.
std::vector<std::byte> convert(std::span<const std::byte> elements,
                               format::ElementType from,
                               format::ElementType to);

} // namespace tilewright::arrays
