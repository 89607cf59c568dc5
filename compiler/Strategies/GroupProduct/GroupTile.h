// A work-group copies tiles of a product's factors into local memory, for all
// its work-items to read. This is the part of that which the strategies that
// build on this folder share. Each offers the knobs that it can obey.

#pragma once

#include "compiler/Formula/Axis.h"
#include "compiler/Schedule/GpuCost.h"
#include "compiler/Schedule/Space.h"

namespace mlir::tw {

struct LocalProduct;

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

/// Whether `factor` lies closer together in memory along `steps` than along
/// `own`.
bool liesAlongSteps(const Formula &formula, const Term *factor, const Axis &own,
                    const Axis &steps);

/// The sizes that follow from the knobs.
struct GroupTilePlan {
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
  /// Whether a left factor that lies along the steps stays that way in local
  /// memory. Transposing so deep a tile would write to few banks.
  bool keepsLines = false;
  bool usesMatrixUnit = false;
  /// The room that sums take on their way out, if they pass through local
  /// memory.
  int64_t leavingElements = 0;

  /// A matrix unit wants its lines a multiple of 16 bytes apart.
  GroupTilePlan withMatrixUnit() && {
    padding = 8;
    keepsLines = usesMatrixUnit = true;
    return *this;
  }
  /// Work-items, or with a matrix unit subgroups, in the group.
  int64_t members() const { return down * across * team; }
  /// The room for one copy of a factor's tile, whichever way it lies.
  int64_t elements(int64_t own) const {
    return own * steps + padding * (keepsLines ? std::max(own, steps) : steps);
  }
  /// The room for both factors, which leaving sums take over at the end.
  int64_t factorElements() const {
    return copies * (elements(rows) + elements(columns));
  }
  int64_t allElements() const {
    return std::max(factorElements(), leavingElements);
  }
};

struct GroupTile : Strategy {
  int64_t vectorWidth = 1;
  /// The rows, columns and steps that a work-group holds at once.
  Sizes groupTile;
  /// A work-item's rows and columns of that, and the steps that it unrolls.
  Sizes itemTile;
  /// Whether the next tile is fetched during the arithmetic, and waits in
  /// registers; or goes to a second copy in local memory.
  bool prefetch = false;
  bool doubleBuffer = false;
  /// With either, the tiles that are on their way at a time.
  int64_t stages = 1;
  /// Work-items that share the steps of each item's tile.
  int64_t team = 1;

  /// Those above that every such strategy has.
  Knobs knobs() override;
  bool fits(const Formula &formula, const Profile &profile) const override;
  Standing standing(const Profile &profile) const override;
  Schedules changes(const ScheduleSpace &space) const override;
  /// Sets the size of the group to what the tiles need.
  void tidy(const ScheduleSpace &space) override;
  size_t shape() const override;

  virtual GroupTilePlan plan() const;
  virtual int64_t localBytes(const Formula &formula) const = 0;
  /// Emits the arithmetic on the tiles in local memory.
  virtual void multiply(const LocalProduct &product) const;

  /// `rank` is the length of the group's tile.
  Flaw findTileFlaw(size_t rank) const;
  /// This item's tile in each group's tile that makes a fair group.
  Schedules groupings(const ScheduleSpace &space, const MatrixView &view) const;
  /// These add the copying of `tiles` tiles of `size` elements along `own`, and
  /// the arithmetic on `tiles` tiles of `columns` columns.
  void addCopying(GpuWork &work, const Term *factor, const Axis &own,
                  const Axis &steps, double size, double tiles) const;
  virtual void addMultiplying(GpuWork &work, double columns,
                              double tiles) const;

  /// More would only make the driver's compiler slow.
  static constexpr int64_t maxUnrolledVectors = 512;
};

} // namespace mlir::tw
