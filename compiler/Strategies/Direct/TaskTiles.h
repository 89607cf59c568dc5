// The register tiles of one task: the loops over them, and the points of the
// current one.

#pragma once

#include "compiler/Kernel/TermEmitter.h"
#include "compiler/Strategies/Direct/Tiling.h"

namespace mlir::tw {

class TaskTiles {
public:
  TaskTiles(TermEmitter &terms, const Direct &schedule, const Index &task);

  static Extent count(const Formula &formula, const Direct &schedule);

  /// Runs `body` for each of the task's tiles along the parallel loop `number`.
  void forEachTile(unsigned number, function_ref<void()> body);

  /// The points of the tile so far, which are zero along loops not entered.
  SmallVector<Point> points() const;
  /// The distinct ones of them that `term` varies over.
  SmallVector<Point> pointsOf(const Term &term) const;
  /// Of the current tile along an entered loop: its first coordinate, and its
  /// number in the task.
  const Index &origin(unsigned loop) const { return loops[loop].origin; }
  const Index &slot(unsigned loop) const { return loops[loop].slot; }

  const Direct &schedule;

private:
  /// A parallel loop, and the share of it that the current task has.
  struct TiledLoop {
    /// None if it is open.
    Runs runs;
    Extent blocks = 1;
    /// The number of the task's block.
    Index block;
    Index origin;
    Index slot;
    Indices coordinates{Index()};

    int64_t tiles() const { return runs.back().endTile(); }
  };

  Value firstTile(const TiledLoop &loop, const Index &block);
  void enterTile(unsigned loop, const Run &run, Value tile);
  void cover(unsigned loop, Index position, int64_t size);
  void forEachOpenTile(unsigned number, function_ref<void()> body);
  void takeOpenTile(unsigned number, const Index &start,
                    function_ref<void()> body);

  TermEmitter &terms;
  CodeBuilder &code;
  const Formula &formula;
  SmallVector<TiledLoop, 4> loops;
};

} // namespace mlir::tw
