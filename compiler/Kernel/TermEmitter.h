// Emits the values of a formula's terms at the points of a register tile.

#pragma once

#include "compiler/Formula/Axis.h"
#include "compiler/Kernel/CodeBuilder.h"
#include "compiler/Kernel/Packing.h"

namespace mlir::tw {

/// A value for each of a formula's loops. One of them may use the lane, and the
/// point then stands for a vector of points.
using Point = Indices;

/// The coordinates of `point` that `term` depends on.
Indices coordinatesFor(const Term *term, const Point &point);

/// The most lanes that `term` can have at `point`.
int64_t widthAt(const Term *term, const Point &point);

/// A term's values in private memory: at the points of a register tile, for the
/// whole of some further loops.
struct Stage {
  Value buffer;
  /// The term's free loops: those that are spanned whole, and the others.
  SmallVector<unsigned> spanned;
  Shape extents;
  SmallVector<unsigned> fixed;
  /// For each point of the tile, its fixed coordinates and its first lane.
  SmallVector<Indices> keys;
  SmallVector<int64_t> offsets;
  /// Of all the tile's points together.
  int64_t lanes = 0;

  Index position(const Point &point) const;
};

/// Where in some buffer a term's value at a point lies.
using Placement = std::function<Index(const Point &)>;

class TermEmitter {
public:
  TermEmitter(CodeBuilder &code, const PackedFormula &packed)
      : code(code), formula(packed.formula), prefetches(packed.prefetches),
        nest(packed.nest) {}

  /// A scalar if the value is the same in every lane.
  Value value(const Term *term, const Point &point);

  /// The same for a term of some integer type, as an index.
  Value indexValue(const Term *term, const Point &point, int64_t lane = 0);

  /// Writes the kernel's output at `point`.
  void storeResult(const Point &point);

  /// Makes later requests for `term` at `point` give `known`.
  void define(const Term *term, const Point &point, Value known) {
    code.terms.insert({term, coordinatesFor(term, point)}, known);
  }
  /// Sets the coordinates of `axis` in `point` to those at `position`, which
  /// must lie on it. Its lanes must not cross the end of the innermost loop.
  void place(Point &point, const Axis &axis, const Index &position);

  /// Those of `bounds` that are not `assumed`.
  SmallVector<Bound> doubtful(ArrayRef<Bound> bounds) const;
  /// `inside` where all `bounds` hold at `point`, else `outside`.
  Value guarded(ArrayRef<Bound> bounds, const Point &point, int64_t width,
                function_ref<Value(const Point &)> inside,
                function_ref<Value(const Point &)> outside);

  /// Emits, for all `points` together, each reduction under `root` that depends
  /// on none of the `open` loops. Later requests for their values find them.
  void hoistReductions(const Term *root, ArrayRef<Point> points,
                       ArrayRef<unsigned> open);

  /// Room for the values of `term`, which the caller is to fill.
  Stage makeStage(const Term *term, ArrayRef<unsigned> spanned,
                  ArrayRef<Point> points);
  /// Makes later requests for `term` load from `buffer`, until it is withdrawn.
  void publish(const Term *term, Value buffer, Placement position) {
    stages[term] = {buffer, std::move(position)};
  }
  void publish(const Term *term, const Stage &stage) {
    publish(term, stage.buffer, std::bind_front(&Stage::position, stage));
  }
  void withdraw(const Term *term) { stages.erase(term); }
  bool isStaged(const Term *term) const { return stages.contains(term); }
  void withdrawStages() { stages.clear(); }

  CodeBuilder &code;
  const Formula &formula;
  ArrayRef<Prefetch> prefetches;
  const Nest &nest;
  /// Bounds of the formula that a test has shown to hold in the whole tile.
  SmallVector<Bound> assumed;
  /// About the part of the kernel's work that the current tile's code does.
  double share = 1;

private:
  Value emit(const Term *term, const Point &point);
  Value timesReciprocal(const Term &quotient, const Point &point);
  Value read(const Term *term, const Point &point);

  DenseMap<const Term *, std::pair<Value, Placement>> stages;
};

} // namespace mlir::tw
