// Discrete Fourier transforms. The last axis of a signal holds a real part, and
// perhaps an imaginary one.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

struct Transform {
  Extent length;
  bool inverse = false;
  /// The spectrum is the first half of one that is conjugate-symmetric.
  bool onesided = false;
};

/// Along the last axis but one, which is cut or padded with zeros to suit.
Tensor transformed(const Tensor &signal, const Transform &transform);

} // namespace mlir::tw
