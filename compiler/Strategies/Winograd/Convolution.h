// The formulas that Winograd's F(m x m, 3 x 3) applies to. It computes a patch
// of m x m outputs with (m + 2)^2 products for each pair of channels, not 9
// m^2.

#pragma once

#include "compiler/Schedule/Strategy.h"

namespace mlir::tw {

/// A dense 3x3 convolution of stride one, with constant weights and contiguous
/// input channels.
struct Convolution {
  const Term *sum = nullptr;
  const Term *image = nullptr;
  const Term *weights = nullptr;
  /// Parallel loops. The spatial ones are the height and then the width.
  SmallVector<unsigned> batch;
  std::array<unsigned, 2> spatial{};
  unsigned feature = 0;
  /// Reduction loops, with a tap loop for each spatial one.
  std::array<unsigned, 2> taps{};
  unsigned channel = 0;
};

std::optional<Convolution> matchConvolution(const Formula &formula);

/// The patches of a formula that is such a convolution.
struct WinogradPlan {
  WinogradPlan(const Formula &formula, int64_t side, int64_t columns);

  Convolution conv;
  /// The side of a patch of outputs, and of the inputs that it needs.
  int64_t side;
  int64_t span;
  int64_t channels;
  int64_t features;
  /// The features in one panel of the packed weights.
  int64_t columns;
  /// Patches along each batch loop, the height and the width; and in all.
  Shape grid;
  Extent patches;

  int64_t points() const { return span * span; }
  /// The sums of squares that show an outlier in a patch: that of all its
  /// inputs, and that of one pixel for each 2x2 outputs.
  int64_t energies() const { return 1 + side * side / 4; }
};

Flaw findWinogradFlaw(const Formula &formula, int64_t side);

} // namespace mlir::tw
