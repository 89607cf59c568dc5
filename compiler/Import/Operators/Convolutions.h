// The parts of Conv that its quantised and deformable forms share.

#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace mlir::tw {

/// The extents of the window of the weights `w`.
Integers tapsOf(const Node &node, const Tensor &w);

/// With the node's groups, strides, dilations and padding.
Tensor convolve(const Node &node, const Tensor &x, const Tensor &w);

/// The same for words of channels; see Words.h. The padding is of the word
/// `filler`, or of zeros if that is absent.
Tensor convolveWords(const Node &node, const Tensor &x, const Tensor &w,
                     const Tensor &filler);

/// Adds one value to each channel, unless `bias` is absent.
Tensor addBias(const Tensor &y, const Tensor &bias);

} // namespace mlir::tw
