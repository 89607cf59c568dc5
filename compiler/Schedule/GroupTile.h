// Schedules in which a work-group copies tiles of a product's factors into
// local memory, for all its work-items to read. Any sum of products is taken as
// a batch of matrix products, so a convolution needs no unfolded copy of its
// image.

#pragma once

#include "compiler/Schedule/Axis.h"
#include "compiler/Schedule/Product.h"

namespace mlir::tw {

/// The sum over `steps` of `left`, which `columns` does not move, times
/// `right`, which `rows` does not move.
struct MatrixView {
  /// Null for an attention whose scores are no such product.
  const Term *sum = nullptr;
  const Term *left = nullptr;
  const Term *right = nullptr;
  Axis batch;
  Axis rows;
  Axis columns;
  Axis steps;
};

/// The vector loop is the innermost of the columns.
std::optional<MatrixView> viewProduct(const Formula &formula,
                                      const Schedule &schedule);

struct AttentionView {
  const Term *attend = nullptr;
  /// Its columns are the keys.
  MatrixView scores;
  Axis valueColumns;
};

std::optional<AttentionView> viewAttention(const Formula &formula);

/// Whether `factor` lies closer together in memory along `steps` than along
/// `own`.
bool liesAlongSteps(const Formula &formula, const Term *factor, const Axis &own,
                    const Axis &steps);

/// The f16 term that `factor` widens, or null.
const Term *halfUnder(const Term *factor);

/// The sizes that follow from a schedule.
struct GroupTilePlan {
  explicit GroupTilePlan(const Schedule &schedule);

  /// Of the group's tile.
  int64_t rows;
  int64_t columns;
  int64_t steps;
  /// Work-items, or with a matrix unit subgroups, down and across it.
  int64_t down;
  int64_t across;
  /// So many of them have the same place, and each takes a share of the steps.
  int64_t team;
  /// Lines in local memory are this much longer than they need be, so that
  /// those which are written together fall in different banks.
  int64_t padding;
  int64_t copies;
  bool usesMatrixUnit;
  /// Whether a left factor that lies along the steps stays that way in local
  /// memory. Transposing so deep a tile would write to few banks.
  bool keepsLines;
  /// Of each subgroup's sums, how many matrices leave at a time.
  int64_t matricesAtOnce = 0;

  /// Work-items, or with a matrix unit subgroups, in the group.
  int64_t members() const { return down * across * team; }
  /// The room for one copy of a factor's tile, whichever way it lies.
  int64_t elements(int64_t own) const {
    return own * steps + padding * (keepsLines ? std::max(own, steps) : steps);
  }
  /// The room for both factors, which a team's sums take over at the end.
  int64_t allElements() const {
    return std::max(copies * (elements(rows) + elements(columns)),
                    team > 1 && !usesMatrixUnit ? team * rows * columns : 0);
  }
};

/// The elements of the three arrays of an attention, which take turns.
struct AttentionArrays {
  explicit AttentionArrays(const Schedule &schedule);

  /// Queries, and then a statistic of each row from each work-item across.
  int64_t queries;
  /// Keys, and then values.
  int64_t keys;
  int64_t weights;
};

int64_t groupTileBytes(const Formula &formula, const Schedule &schedule);

/// Why `schedule`, which has a `groupTile`, cannot run `formula`.
std::optional<std::string> findGroupTileFlaw(const Formula &formula,
                                             const Schedule &schedule);

} // namespace mlir::tw
