// A tile of one factor of a product in local memory, which the work-items of a
// group copy together. Neighbours copy neighbouring vectors.

#pragma once

#include "compiler/Kernel/TermEmitter.h"
#include "compiler/Strategies/GroupProduct/GroupTile.h"

namespace mlir::tw {

/// A matrix in global memory, indexed by its own axis and by a product's steps.
struct Factor {
  using Reader = std::function<Value(const Index &)>;

  Type type;
  Extent extent;
  Extent steps;
  /// Which way it lies, and for how many elements at a time.
  bool liesAlongSteps = false;
  int64_t run = 1;
  /// Given a position on the own axis, reads the value at a step. The work that
  /// is the same at every step is done once, here.
  std::function<Reader(const Index &)> aim;
  /// Whether its tile will be read whichever way it lies.
  bool mayKeepLines = false;
};

/// Takes a row, a vector of columns, and their sums.
using StoreSums = function_ref<void(const Index &, const Index &, Value)>;

/// `term` at the other coordinates of `point`, and zero outside `bounds`.
Factor makeFactor(TermEmitter &terms, const Term *term, const Point &point,
                  const Axis &own, const Axis &steps,
                  ArrayRef<Bound> bounds = {});

class LocalTile {
public:
  /// Of `size` elements along the own axis from `first`, as work-item `item`
  /// sees it. Past the axis's end they repeat the last; past the last step they
  /// are zero. The tile starts at element `origin` of `buffer`.
  LocalTile(TermEmitter &terms, const GroupTile &schedule, const Index &item,
            Value buffer, Factor source, const Index &first, int64_t size,
            int64_t origin = 0);

  /// The work-item's share of the tile that starts at step `first`.
  Values fetch(const Index &first);
  void store(ArrayRef<Value> share, const Index &copy);

  Index position(const Index &own, const Index &step, const Index &copy) const;
  /// Otherwise each line holds one step.
  bool hasStepsInLine() const {
    return factor.mayKeepLines && factor.liesAlongSteps;
  }
  int64_t lineStride() const {
    return (hasStepsInLine() ? plan.steps : size) + plan.padding;
  }

  Value buffer;

private:
  /// One vector that the work-item copies.
  struct Piece {
    /// Holds unless the group has more work-items than the tile has vectors.
    Bound exists;
    Index own;
    Index step;
    /// One for the vector, or one for each of its lanes.
    SmallVector<Factor::Reader> readers;
  };

  Value read(const Piece &piece, const Factor::Reader &reader,
             const Index &step, int64_t count);

  CodeBuilder &code;
  GroupTilePlan plan;
  Factor factor;
  int64_t size;
  int64_t origin;
  int64_t width;
  SmallVector<Piece> pieces;
};

} // namespace mlir::tw
