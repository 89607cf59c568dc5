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

/// The parallel loops that a task should run whole and innermost, as it would
/// otherwise repeat an attention's scores or the statistics of a long row.
SmallVector<unsigned> loopsWithinRows(const Formula &formula);

/// How an open loop is tiled. A tile that lies within the loop, and whose
/// windows reach no padding, has the code of a fixed loop's. Any other is an
/// edge. Along the vector loop that is taken a vector at a time, and along
/// others as a whole tile or half of one.
struct OpenTiling {
  /// Points of a clamped one that lie past the end repeat the last.
  struct Edge {
    int64_t size = 0;
    bool isClamped = false;
  };

  OpenTiling(const Formula &formula, const Direct &schedule, unsigned loop);

  int64_t size;
  /// The bounds of padding that one test decides for a whole tile.
  SmallVector<Bound> windows;
  /// Up to two forms, which have code of their own. The second is for where
  /// fewer elements are left.
  SmallVector<Edge, 2> edges;
};

/// Covers a fixed loop exactly. The vector loop has full tiles and then a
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
