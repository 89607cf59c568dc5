// Winograd's method in one launch. A task keeps the transformed inputs of its
// patches in private memory, so only a CPU can run it.

#pragma once

#include "compiler/Schedule/Space.h"
#include "compiler/Strategies/Winograd/Convolution.h"

namespace mlir::tw {

struct Winograd : StrategyOf<Winograd> {
  /// Of a patch of outputs.
  int64_t side = 1;
  int64_t vectorWidth = 1;
  /// The patches and the features of a register tile, and how many of those
  /// tiles a task has along each.
  Sizes tile;
  Sizes block;
  /// Channels in one round of the innermost loop.
  int64_t unroll = 1;
  bool prefetch = false;

  StringRef name() const override { return "winograd"; }
  Knobs knobs() override;
  Flaw findFlaw(const Formula &formula) const override;
  bool fits(const Formula &, const Profile &profile) const override {
    return profile.hasLargeStacks();
  }
  Standing standing(const Profile &) const override {
    return Standing::Ordinary;
  }
  Schedules candidates(const ScheduleSpace &space, size_t count) const override;
  Schedules changes(const ScheduleSpace &space) const override;
  double estimate(const Formula &formula,
                  const Profile &profile) const override;
  size_t shape() const override {
    return llvm::hash_combine(name(), side, vectorWidth, tile[1],
                              llvm::Log2_64(tile[0]));
  }
  PackedFormula pack(const Formula &formula) const override;
  void emit(Launches &launches) const override;
};

/// How a schedule divides the patches and the features among tasks.
struct WinogradTasks : WinogradPlan {
  WinogradTasks(const Formula &formula, const Winograd &schedule);

  /// Of a register tile.
  int64_t rows;
  /// A task's patches, and its register tiles of features.
  int64_t taskPatches;
  int64_t taskPanels;
  /// Tasks along the patches, and along the features.
  Extent patchBlocks;
  int64_t panelBlocks;
};

} // namespace mlir::tw
