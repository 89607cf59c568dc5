// The iterations of a Loop or a Scan: unrolled, at run time, or first the one
// and then the other.

#pragma once

#include "compiler/Import/Onnx/Structure.h"

namespace mlir::tw {

class Iterations {
public:
  /// Imports the body for an I64 scalar that numbers the iteration, and what is
  /// carried. It gives whether to go on, what is carried next, and then the
  /// values that are collected.
  using Body = function_ref<Items(const Tensor &, Items)>;

  /// `outputs` counts what is carried and what is collected.
  Iterations(const StructureNode &node, Items carried, int64_t outputs);

  /// Runs `body` while the last said to go on, and at most `trips` times. At
  /// the start `goesOn` says so; if it is absent, the body has no say.
  void run(std::optional<Extent> trips, Tensor goesOn, Body body);

  Items carried() const {
    return {state.begin(), state.begin() + carriedCount};
  }
  size_t collectedCount() const { return state.size() - carriedCount; }
  /// Collected value number `position`, with its iterations along `axis`.
  Tensor stacked(size_t position, int64_t axis) const;

private:
  /// Returns whether to go on.
  Tensor step(Items &items, const Tensor &number, Body body) const;
  bool carriesSequence() const;
  void repeat(int64_t first, std::optional<Extent> trips, const Tensor &goesOn,
              Body body);

  const StructureNode &node;
  /// What is carried, and then a sequence for each value that is collected.
  Items state;
  ptrdiff_t carriedCount;
};

} // namespace mlir::tw
