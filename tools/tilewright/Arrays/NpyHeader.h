// The header of a NumPy .npy file, which is the text of a Python dictionary.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstddef>
#include <span>
#include <string>

namespace tilewright::arrays {

struct NpyHeader {
  format::ElementType type = format::ElementType::Undefined;
  bool bigEndian = false;
  bool fortranOrder = false;
  std::vector<std::int64_t> shape;
};

/// Throws an Error, with no file name in it, if the text is malformed or names
/// a type that is not a plain number.
NpyHeader parseNpyHeader(std::string_view text);

/// The dictionary of a little-endian, row-major array. NumPy has no bf16, which
/// is written as uint16.
std::string printNpyHeader(format::ElementType type,
                           std::span<const std::int64_t> shape);

} // namespace tilewright::arrays
