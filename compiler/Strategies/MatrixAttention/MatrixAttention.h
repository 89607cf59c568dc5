// Attention on f16 tensors, with both products on a matrix unit. The tiles are
// those of the second product: rows, columns of the values, and keys. The
// item's tile is that of a subgroup.

#pragma once

#include "compiler/Strategies/GroupAttention/GroupAttention.h"
#include "compiler/Strategies/MatrixUnit/MatrixUnit.h"

namespace mlir::tw {

/// The elements of the arrays in local memory.
struct MatrixAttentionArrays {
  /// In f16: the queries, and then keys and weights by turns; and the values.
  int64_t keys;
  int64_t values;
  /// In f32: scores and weighted values by turns, in lines of `stride`.
  int64_t sums;
  int64_t stride;
};

struct MatrixAttention
    : StrategyOf<MatrixAttention, OnMatrixUnit<AttentionTile>> {
  StringRef name() const override { return "matrix_attention"; }
  Flaw findFlaw(const Formula &formula) const override;
  /// It has run on no GPU, so only the tuner or a family that is asked for
  /// chooses it.
  Standing standing(const Profile &profile) const override {
    return profile.keepsToFamily ? standingOfMatrices(profile)
                                 : Standing::Unproven;
  }
  Schedules candidates(const ScheduleSpace &space, size_t count) const override;
  double estimate(const Formula &formula,
                  const Profile &profile) const override;
  void emit(Launches &launches) const override;
  int64_t valueColumns() const override { return groupTile[1]; }
  GroupTilePlan plan() const override;
  int64_t localBytes(const Formula &formula) const override;

  /// `depth` is the length of a query.
  MatrixAttentionArrays arrays(int64_t depth) const;
  /// The work-items that share the softmax of a row.
  int64_t itemsInRow() const { return group / groupTile[0]; }
};

} // namespace mlir::tw
