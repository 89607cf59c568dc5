// The parts of the quantised operators that ONNX Runtime's own share.

#pragma once

#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {

/// A scale or a zero point for the whole of `x`, or for each slice along
/// `axis`, ready to broadcast against it. One that is absent stays so.
Tensor along(const Tensor &parameter, const Tensor &x, int64_t axis);

/// `x` less its zero point, which may be absent.
Tensor centred(const Tensor &x, const Tensor &zero);

/// Rounds `steps`, and counts them from the zero point, which may be absent.
Tensor quantize(const Tensor &steps, const Tensor &zero, ElementType type,
                bool saturates = true);

struct Quantized {
  Tensor codes;
  Tensor scale;
  Tensor zero;
};

/// Spreads the range of `x` over `axes`, widened to hold zero, over U8.
Quantized quantizeDynamically(const Tensor &x, ArrayRef<int64_t> axes);

} // namespace mlir::tw
