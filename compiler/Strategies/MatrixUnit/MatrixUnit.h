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

/// A strategy of `Base` whose members are subgroups, each with a matrix unit.
template <typename Base>
struct OnMatrixUnit : Base {
  /// The rows, columns and steps of the unit.
  Sizes matrix;

  Knobs knobs() override {
    Knobs all = Base::knobs();
    all.push_back(Knob{"matrix", &matrix, Knob::Label}.within(8, maxTileSize));
    return all;
  }
  bool fits(const Formula &formula, const Profile &profile) const override {
    return Base::fits(formula, profile) &&
           llvm::is_contained(profile.matrixShapes(), matrix) &&
           this->group == this->plan().members() * profile.subgroupSize;
  }

  /// Whether a subgroup's tile is made of whole matrices, and its rows take few
  /// of them at `columns` columns.
  bool holdsMatrices(int64_t columns) const {
    constexpr int64_t most = 16;
    const Sizes &tile = this->itemTile;
    return matrix.size() == 3 && tile[0] % matrix[0] == 0 &&
           tile[1] % matrix[1] == 0 && tile[2] % matrix[2] == 0 &&
           tile[0] * columns <= most * matrix[0] * matrix[1] &&
           (this->vectorWidth == 4 || this->vectorWidth == 8);
  }
};

struct MatrixUnit : StrategyOf<MatrixUnit, OnMatrixUnit<GroupProduct>> {
  StringRef name() const override { return "matrix_unit"; }
  Flaw findFlaw(const Formula &formula) const override;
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
