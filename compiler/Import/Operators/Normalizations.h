// The part of the normalisations that their fused forms share.

#pragma once

#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {

struct Standardized {
  Tensor values;
  /// Absent unless they were centred.
  Tensor mean;
  Tensor inverseDeviation;
};

Standardized standardize(const Tensor &x, const Axes &axes, double epsilon,
                         bool centres = true);

/// Over all the positions of each of `groups` groups of an image's channels.
Tensor standardizeGroups(const Tensor &image, const Extent &groups,
                         double epsilon);

} // namespace mlir::tw
