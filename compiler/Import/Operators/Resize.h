// What Resize does to each axis, for fixed extents and for open ones.

#pragma once

#include "compiler/Import/Onnx/Node.h"

namespace mlir::tw {

/// The attributes, with the meaning that opsets before 11 have without them.
struct ResizeAttributes {
  explicit ResizeAttributes(const Node &node);

  bool crops() const { return coordinates == "tf_crop_and_resize"; }
  /// PyTorch exports this mode, and picks by a product of two f32.
  bool picksInFloats(bool enlarges) const {
    return coordinates == "asymmetric" &&
           (rounding == "floor" || (rounding == "legacy" && enlarges));
  }

  std::string mode;
  std::string coordinates;
  std::string rounding;
  double cubic;
  bool antialias;
  bool excludeOutside;
  std::string aspect;
};

/// An empty input counts as absent.
Reals resizeScales(const Node &node);
Shape resizeSizes(const Node &node);

/// Whether the node changes an extent that is open, or makes one.
bool resizesOpenExtents(const Node &node);
/// Nothing unless whole numbers and simple fractions can say it all.
std::optional<Tensor> resizeOpenExtents(const Node &node);
Tensor resizeByData(const Node &node);

} // namespace mlir::tw
