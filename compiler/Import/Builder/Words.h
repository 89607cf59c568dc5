// Products of 8-bit integers, which processors take four at a time.

#pragma once

#include "compiler/Import/Builder/Arithmetic.h"

namespace mlir::tw {

/// Each four bytes along `axis` as one I32, lowest first. Zeros fill the last.
Tensor asWords(const Tensor &bytes, int64_t axis);

/// As `contract`, for the products of two words' bytes. Those of `left` are
/// unsigned, and those of `right` signed.
Tensor contractWords(ArrayRef<Extent> shape, ArrayRef<Extent> window,
                     const Access &left, const Access &right);

/// The bytes of `x`, a U8 or an I8, as the `type` of those two that `x` less
/// its zero point keeps its value in. The zero point must be converted too.
Tensor recoded(const Tensor &x, ElementType type);

} // namespace mlir::tw
