// Attention by tiles of keys, with an online softmax. Scores stay in registers
// and local memory. The tiles' columns are keys, and the group's tile has the
// columns of the values as a fourth size.

#pragma once

#include "compiler/Strategies/GroupProduct/GroupTile.h"

namespace mlir::tw {

struct AttentionView {
  const Term *attend = nullptr;
  /// Its columns are the keys.
  MatrixView scores;
  Axis valueColumns;
};

std::optional<AttentionView> viewAttention(const Formula &formula);

/// A group takes a tile of an attention's rows and of its values' columns.
struct AttentionTile : GroupTile {
  PackedFormula pack(const Formula &formula) const override;

  virtual int64_t valueColumns() const = 0;
  /// The groups along the batch, the rows and the values' columns.
  Shape gridOf(const AttentionView &view) const;
  double typicalGroups(const AttentionView &view) const;
};

/// The elements of three arrays in local memory, which take turns.
struct AttentionArrays {
  /// Queries, and then a statistic of each row from each work-item across.
  int64_t queries;
  /// Keys, and then values.
  int64_t keys;
  int64_t weights;
};

struct GroupAttention : StrategyOf<GroupAttention, AttentionTile> {
  StringRef name() const override { return "group_attention"; }
  Flaw findFlaw(const Formula &formula) const override;
  Standing standing(const Profile &profile) const override;
  Schedules candidates(const ScheduleSpace &space, size_t count) const override;
  double estimate(const Formula &formula,
                  const Profile &profile) const override;
  void emit(Launches &launches) const override;
  int64_t valueColumns() const override { return groupTile[3]; }
  int64_t localBytes(const Formula &formula) const override;

  AttentionArrays arrays() const;
};

} // namespace mlir::tw
