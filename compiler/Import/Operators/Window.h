// The sliding windows of convolutions and pools, over the dimensions that
// follow an input's batch and channels.

#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace mlir::tw {

/// How a window slides along one dimension.
struct Slide {
  Extent input = 0;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// The padding that the node states or implies.
  Extent before = 0;
  Extent after = 0;
  Extent output = 0;
  /// Whether the last window may reach past the padding.
  bool roundsUp = false;

  int64_t span() const { return (taps - 1) * dilation + 1; }
};

using Window = SmallVector<Slide>;

/// An attribute of `count` integers, each at least `least`, which is the
/// default.
Integers readList(const Node &node, StringRef name, size_t count,
                  int64_t least);
/// Reads a node's strides, dilations and explicit pads, and leaves `output`.
Window readWindow(const Node &node, const Tensor &x, ArrayRef<int64_t> taps);

/// Like readWindow, and settles the padding and the output by the node's
/// auto_pad and ceil_mode.
Window placeWindow(const Node &node, const Tensor &x, ArrayRef<int64_t> taps);

std::string autoPad(const Node &node);

/// The first two extents, then those of the window's output.
Shape outputShape(const Extent &batch, const Extent &channels,
                  const Window &window);

/// Reads `x`, padded with `padding`, under the window. `outputs` has a loop for
/// each dimension of the output, and `taps` one for each of the window.
Access underWindow(const Tensor &x, const Window &window, double padding,
                   ArrayRef<AffineExpr> outputs, ArrayRef<AffineExpr> taps);

} // namespace mlir::tw
