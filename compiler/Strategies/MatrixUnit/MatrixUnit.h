// A group's product of f16 factors, whose arithmetic a matrix unit does. The
// item's tile and the team are then those of whole subgroups.

#pragma once

#include "compiler/Strategies/GroupProduct/GroupProduct.h"

namespace mlir::tw {

/// The sums that each subgroup has in local memory at a time, on their way out.
struct LeavingBlock {
  int64_t rows;
  int64_t columns;
  /// Between its rows, which then start in different banks.
  int64_t stride = columns + 8;
};

/// That of a strategy which needs a matrix unit.
Standing standingOfMatrices(const Profile &profile);

struct MatrixUnit : StrategyOf<MatrixUnit, GroupProduct> {
  /// The rows, columns and steps of the unit.
  Sizes matrix;

  StringRef name() const override { return "matrix_unit"; }
  Knobs knobs() override;
  Flaw findFlaw(const Formula &formula) const override;
  bool fits(const Formula &formula, const Profile &profile) const override;
  Standing standing(const Profile &profile) const override {
    return standingOfMatrices(profile);
  }
  GroupTilePlan plan() const override;
  int64_t localBytes(const Formula &formula) const override;
  Schedules openings(const ScheduleSpace &space,
                     const Schedules &promising) const override;
  void tidy(const ScheduleSpace &space) override;
  Schedules itemTiles(const ScheduleSpace &space, const MatrixView &view,
                      bool isDeep) const override;
  void addMultiplying(GpuWork &work, double columns,
                      double tiles) const override;
  void multiply(const LocalProduct &product) const override;

  LeavingBlock leavingBlock() const;
};

} // namespace mlir::tw
