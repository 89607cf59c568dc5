// A subgroup's part of its group's tile, held in the matrices of a matrix unit.

#pragma once

#include "compiler/Kernel/Group/LocalTile.h"

namespace mlir::tw {

class SubgroupTile {
public:
  SubgroupTile(TermEmitter &terms, Index item);

  /// Sums are f32 matrices, listed by row and then by column.
  Values zeros();
  Values multiply(const Values &sums, const LocalTile &left,
                  const LocalTile &right, const Index &copy);
  /// Gives `store` each row and vector of columns of the group's tile, with its
  /// sums.
  void unload(const Values &sums, StoreSums store);

private:
  Value load(const LocalTile &tile, bool isLeft, const Index &own,
             const Index &step, const Index &copy);

  CodeBuilder &code;
  const Schedule &schedule;
  GroupTilePlan plan;
  Index item;
  Index subgroup;
  /// The subgroup's place in the group's tile, and its number in its team.
  Index place;
  Index member;
  /// Of one matrix.
  int64_t rows;
  int64_t columns;
  int64_t steps;
  /// Matrices down and across the subgroup's tile.
  int64_t down;
  int64_t across;
};

} // namespace mlir::tw
