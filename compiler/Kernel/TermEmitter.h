// Emits the values of a formula's terms at the points of a register tile.

#pragma once

#include "compiler/Kernel/CodeBuilder.h"
#include "compiler/Schedule/Schedule.h"

namespace mlir::tw {

/// A value for each of a formula's loops. One of them may use the lane, and the
/// point then stands for a vector of points.
using Point = Indices;

/// The coordinates of `point` that `term` depends on.
Indices coordinatesFor(const Term *term, const Point &point);

/// The most lanes that `term` can have at `point`.
int64_t widthAt(const Term *term, const Point &point);

class TermEmitter {
public:
  TermEmitter(CodeBuilder &code, const Formula &formula,
              const Schedule &schedule)
      : code(code), formula(formula), schedule(schedule) {}

  /// A scalar if the value is the same in every lane.
  Value value(const Term *term, const Point &point);

  /// `inside` where all `bounds` hold at `point`, else `outside`.
  Value guarded(ArrayRef<Bound> bounds, const Point &point, int64_t width,
                function_ref<Value(const Point &)> inside,
                function_ref<Value(const Point &)> outside);

  /// Emits, for all `points` together, each reduction under `root` that depends
  /// on none of the `open` loops. Later requests for their values find them.
  void hoistReductions(const Term *root, ArrayRef<Point> points,
                       ArrayRef<unsigned> open);

  CodeBuilder &code;
  const Formula &formula;
  const Schedule &schedule;

private:
  Value emit(const Term *term, const Point &point);
  Value read(const Term *term, const Point &point);
};

} // namespace mlir::tw
