// Winograd's F(m x m, 3 x 3): which formulas it applies to, and how a schedule
// divides its work. It computes a patch of m x m outputs with (m + 2)^2
// products for each pair of channels, not 9 m^2.
//
// A schedule with `winograd` set gives m, and counts patches along the width
// loop: its `tile` is the patches of a register tile, and its `block` the
// register tiles of a task. With a `groupTile`, the transforms are launches of
// their own, and the tile is that of the products between them.

#pragma once

#include "compiler/Schedule/Profile.h"
#include "compiler/Schedule/Schedule.h"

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

/// The sizes that follow from a schedule.
struct WinogradPlan {
  WinogradPlan(const Formula &formula, const Convolution &convolution,
               const Schedule &schedule);

  /// The side of a patch of outputs, and of the inputs that it needs.
  int64_t side;
  int64_t span;
  int64_t channels;
  /// Patches along each batch loop, the height and the width; and in all.
  SmallVector<int64_t> grid;
  int64_t patches = 1;
  /// A register tile.
  int64_t rows;
  int64_t columns;
  /// A task's patches, and its register tiles of features.
  int64_t taskPatches;
  int64_t taskPanels;
  /// Tasks along the patches, and along the features.
  int64_t patchBlocks;
  int64_t panelBlocks;

  int64_t points() const { return span * span; }
  /// The sums of squares that show an outlier in a patch: that of all its
  /// inputs, and that of one pixel for each 2x2 outputs.
  int64_t energies() const { return 1 + side * side / 4; }
};

/// Why `schedule`, which has `winograd` set, cannot run `formula`.
std::optional<std::string> findWinogradFlaw(const Formula &formula,
                                            const Schedule &schedule);

/// The legal Winograd schedules of one launch that suit `profile`. None do on a
/// GPU, as a task keeps its transformed inputs in private memory.
std::vector<Schedule> winogradSchedules(const Formula &formula,
                                        const Profile &profile);

} // namespace mlir::tw
