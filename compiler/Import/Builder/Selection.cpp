// Each element of a result bisects a running total for its source, so all are
// found at once, and none is written twice.

#include "compiler/Import/Builder/Selection.h"

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Flow.h"
#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Sorting.h"
#include "compiler/Import/Builder/Unknowns.h"
#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

using enum ElementType;

Tensor findNonZero(const Tensor &x) {
  Graph &graph = x.graph();
  Tensor flags = reshape(convert(x, Bool), x.elements());
  if (flags.isEmpty() ||
      (flags.elements().atMost(maxKnownElements) && flags.isKnown())) {
    Integers positions;
    for (auto [position, flag] : llvm::enumerate(flags.integers()))
      if (flag != 0)
        positions.push_back(int64_t(position));
    return graph.integers({positions.size()}, positions, I32);
  }
  Tensor ones = promote(flags, I32);
  // A schedule for too many costs little where there turn out to be few.
  Extent count =
      readCount({sum(ones, 0), x.elements().typical(), x.elements()});
  return countUpTo(scan(Combiner::Sum, ones, 0),
                   promote(iota(graph, count), I32));
}

} // namespace

Tensor countUpTo(const Tensor &sorted, const Tensor &values) {
  if (sorted.isEmpty())
    return values * 0;
  return largestCount(
      sorted.graph(), sorted.extent(0), [&](const Tensor &count) {
        return lessEqual(
            gather(sorted, broadcast(count, values.shape()) - 1, 0), values);
      });
}

// Masks are used again and again, and one count keeps their results alike.
Tensor nonZeroPositions(const Tensor &x) {
  Graph &graph = x.graph();
  if (!graph.made.selections.contains(x.value())) {
    Value positions = findNonZero(x).value();
    graph.made.selections[x.value()] = positions;
  }
  return {graph, graph.made.selections.at(x.value()), I32};
}

} // namespace mlir::tw
