// A group's product of f16 factors, whose arithmetic a matrix unit does. The
// item's tile and the team are then those of whole subgroups.

#pragma once

#include "compiler/Strategies/GroupProduct/GroupProduct.h"

namespace mlir::tw {

struct MatrixUnit : StrategyOf<MatrixUnit, GroupProduct> {
  /// The rows, columns and steps of the unit.
  Sizes matrix;

  StringRef name() const override { return "matrix_unit"; }
  Knobs knobs() override;
  Flaw findFlaw(const Formula &formula) const override;
  bool fits(const Formula &formula, const Profile &profile) const override;
  Standing standing(const Profile &profile) const override {
    return profile.family == Family::GpuMatrix ? Standing::Preferred
                                               : Standing::Unproven;
  }
  GroupTilePlan plan() const override;
  int64_t localBytes(const Formula &formula) const override;
  Schedules itemTiles(const ScheduleSpace &space, const MatrixView &view,
                      bool isDeep) const override;
  void multiply(const LocalProduct &product) const override;

  /// Of each subgroup's sums, how many matrices leave at a time.
  int64_t matricesAtOnce() const;
};

} // namespace mlir::tw
