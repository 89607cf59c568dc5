// Floats of up to 8 bits and integers of fewer. A tensor of such a type holds
// a byte for each element, which only these functions give a meaning.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

using tilewright::isCoded;

/// How many bits an element has in a file.
int codeBits(ElementType type);
bool isCodedFloat(ElementType type);
/// Of a coded integer type.
std::pair<int64_t, int64_t> rangeOfCodes(ElementType type);

/// As F32 or I32. A tensor that is not coded stays as it is.
Tensor decode(const Tensor &x);

enum class Rounding : uint8_t { Up, Down, Nearest };

/// A float past the range becomes the largest if `saturates`, and else an
/// infinity or a NaN. An integer keeps its low bits. `rounding` is for powers
/// of two; other floats round to even.
Tensor encode(const Tensor &x, ElementType type, bool saturates = true,
              Rounding rounding = Rounding::Up);

} // namespace mlir::tw
