// What a schedule makes of a kernel's loops, in the amounts that its time
// tends to follow.

#pragma once

#include "compiler/Strategies/Direct/Direct.h"

namespace mlir::tw {

struct Geometry {
  Geometry(const Formula &formula, const Direct &schedule);

  /// Of a register tile: across the vector loop, and along it.
  double rows = 1;
  double vectors = 1;
  /// Steps of the reductions in one loop body.
  double unrolled = 1;
  /// The elements that whole tiles would cover, over the output's.
  double waste = 1;
  double tasks = 1;
  /// A task's elements: across the vector loop, and along it.
  double taskRows = 1;
  double taskLanes = 1;
  /// Outputs that lie side by side: in a register tile, in a task, and in what
  /// tile after tile writes.
  double tileRun = 1;
  double taskRun = 1;
  double streamRun = 1;
  /// How many such runs a register tile has.
  double streams = 1;
  /// For each parallel loop, the register tiles of a task.
  Sizes blocks;
  /// The parallel loops that take more than one trip, outermost first: from
  /// task to task, and within one.
  Sizes acrossTasks;
  Sizes withinTask;
};

} // namespace mlir::tw
