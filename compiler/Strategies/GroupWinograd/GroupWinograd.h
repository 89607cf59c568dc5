// Winograd's method for a GPU. The transforms are launches of their own, and
// the tiles are those of the products between them.

#pragma once

#include "compiler/Strategies/GroupProduct/GroupProduct.h"
#include "compiler/Strategies/Winograd/Convolution.h"

namespace mlir::tw {

struct GroupWinograd : StrategyOf<GroupWinograd, GroupProduct> {
  /// Of a patch of outputs.
  int64_t side = 1;

  GroupWinograd() { packs = true; }

  StringRef name() const override { return "group_winograd"; }
  Knobs knobs() override;
  Flaw findFlaw(const Formula &formula) const override;
  Standing standing(const Profile &) const override {
    return Standing::Searched;
  }
  Schedules itemTiles(const ScheduleSpace &space, const MatrixView &view,
                      bool isDeep) const override;
  double estimate(const Formula &formula,
                  const Profile &profile) const override;
  PackedFormula pack(const Formula &formula) const override;
  void emit(Launches &launches) const override;

  WinogradPlan patches(const Formula &formula) const {
    return {formula, side, std::gcd(groupTile[1], formula.size(vectorLoop))};
  }
};

} // namespace mlir::tw
