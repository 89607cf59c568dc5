// Where the groups of a launch leave a reduction's results: in the output, or,
// when it is split, in scratch memory for a second launch to combine.

#pragma once

#include "compiler/Kernel/Launches.h"

namespace mlir::tw {

class Outlet {
public:
  /// For a split, `reduce` must depend on every parallel loop.
  Outlet(Launches &launches, const Term &reduce, int64_t split);

  /// The array that the first launch writes.
  unsigned array() const { return target; }
  /// `value` covers the steps of `part`, without the reduction's starting
  /// value.
  void store(TermEmitter &terms, const Point &point, const Index &part,
             Value value) const;
  /// Loads now what a later store at `point` will need.
  void expect(TermEmitter &terms, const Point &point) const;
  /// Adds the second launch, if there is a split.
  void finish();

private:
  void storeWhole(TermEmitter &terms, const Point &point, Value value) const;

  Launches &launches;
  const Term &reduce;
  int64_t split;
  Axis outputs;
  unsigned target;
};

/// The factor that turns an attention's weighted `sum` into a mean. A mean of
/// no keys is zero.
Value inverseOfSum(TermEmitter &terms, const Term &attend, Value sum);

/// `value` combined with the starting value of `reduce`.
Value withStart(TermEmitter &terms, const Term &reduce, const Point &point,
                Value value);

} // namespace mlir::tw
