// Where a schedule cuts a parallel loop into register tiles.

#pragma once

#include "compiler/Strategies/Direct/Direct.h"

namespace mlir::tw {

/// Consecutive tiles of one size, which share their code.
struct Run {
  /// The number of the first tile, and the element at which it starts.
  int64_t firstTile = 0;
  int64_t start = 0;
  int64_t count = 0;
  int64_t size = 0;

  int64_t endTile() const { return firstTile + count; }
};

using Runs = SmallVector<Run, 4>;

/// Covers the loop exactly. The vector loop has full tiles and then a
/// remainder; any other has tiles that differ by at most one element, as a
/// small tile would share few loads. With `peel`, tiles are also cut and
/// grouped so that as many bounds as possible have one answer in each run.
Runs tileLoop(const Formula &formula, const Direct &schedule, unsigned loop);

/// The scalars and vectors of all the register tiles that have their own code.
double emittedPoints(const Formula &formula, const Direct &schedule);

/// Whether the code of a schedule's register tiles stays within what compilers
/// take in seconds. Tiles, borders and unrolling all multiply it.
bool hasBoundedCode(const Formula &formula, const Direct &schedule);

} // namespace mlir::tw
