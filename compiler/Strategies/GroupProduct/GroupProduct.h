// Any sum of products as a batch of matrix products, a tile for each group. So
// a convolution needs no unfolded copy of its image.

#pragma once

#include "compiler/Strategies/GroupProduct/GroupTile.h"

namespace mlir::tw {

/// The vector loop is the innermost of the columns.
std::optional<MatrixView> viewProduct(const Formula &formula,
                                      int64_t vectorLoop);

struct GroupProduct : StrategyOf<GroupProduct, GroupTile> {
  /// These are as in Direct.
  int64_t vectorLoop = noLoop;
  bool packs = false;
  /// Work-groups that share each sum. A second launch adds their parts.
  int64_t split = 1;

  StringRef name() const override { return "group_product"; }
  Knobs knobs() override;
  Flaw findFlaw(const Formula &formula) const override;
  Schedules candidates(const ScheduleSpace &space, size_t) const override {
    return list(space, /*isDeep=*/false);
  }
  Schedules openings(const ScheduleSpace &space,
                     const Schedules &promising) const override;
  Schedules changes(const ScheduleSpace &space) const override;
  double estimate(const Formula &formula,
                  const Profile &profile) const override;
  PackedFormula pack(const Formula &formula) const override;
  void emit(Launches &launches) const override;
  GroupTilePlan plan() const override;
  int64_t localBytes(const Formula &formula) const override;

  /// Items' tiles that suit `view`, each with the depth of its group's tile.
  virtual Schedules itemTiles(const ScheduleSpace &space,
                              const MatrixView &view, bool isDeep) const;
  /// A deep tile waits for memory less often, and its teams keep a compute unit
  /// busy when the tile is narrow. The estimate cannot tell when that pays, so
  /// only the tuner chooses one.
  Schedules list(const ScheduleSpace &space, bool isDeep) const;
  GpuWork workOf(const Formula &formula, const Profile &profile,
                 const MatrixView &view) const;
};

} // namespace mlir::tw
