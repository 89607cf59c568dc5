// Operators that keep as many elements as their data says.

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Builder/Selection.h"
#include "compiler/Import/Builder/Sorting.h"
#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

using enum ElementType;

/// A scalar counts as a vector, as in ONNX Runtime.
Tensor importNonZero(const Node &node) {
  Tensor x = node.input(0);
  Tensor rest = unsqueeze(nonZeroPositions(x), 0);
  Tensors coordinates;
  for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
    coordinates.push_back(rest % x.extent(axis));
    rest = rest / x.extent(axis);
  }
  coordinates.push_back(rest);
  std::ranges::reverse(coordinates);
  return promote(concat(coordinates, 0), I64);
}

Tensor importCompress(const Node &node) {
  Tensor x = node.input(0);
  if (!node.has("axis"))
    x = reshape(x, x.elements());
  int64_t axis = x.axis(node.integer("axis", 0));
  Tensor kept = nonZeroPositions(node.input(1));
  bool isSafe =
      node.graph().facts.atMost(node.input(1).elements(), x.extent(axis));
  return gather(x, isSafe ? kept : checkedWithin(kept, 0, x.extent(axis) - 1),
                axis);
}

Tensor orderOf(const Tensor &keys) {
  return sortedOrder(keys, 0, keys.extent(0));
}

/// The order of a matrix's rows: a stable sort by each column from the last.
Tensor orderOfRows(const Tensor &keys) {
  if (keys.extent(1) == 1)
    return orderOf(squeeze(keys, 1));
  Tensor start = squeeze(positionsAlong(keys, 0), 1);
  return repeatSteps(keys.extent(1), start,
                     [&](const Tensor &step, ArrayRef<Tensor> order) {
                       Tensor column =
                           gather(keys, (keys.extent(1) - 1) - step, 1);
                       return SmallVector<Tensor>{gather(
                           order[0], orderOf(gather(column, order[0], 0)), 0)};
                     })
      .front();
}

/// The permutation that undoes `order`.
Tensor inverseOf(const Tensor &order) {
  return scatter(order, order, positionsAlong(order, 0), 0);
}

Tensors importUnique(const Node &node) {
  Tensor x = node.input(0);
  if (!node.has("axis"))
    x = reshape(x, x.elements());
  int64_t axis = x.axis(node.integer("axis", 0));
  Extent length = x.extent(axis);
  Axes axes = x.axesFrom(0);
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  Tensor rows = transpose(x.type() == Bool ? promote(x, I32) : x, axes);
  Tensor keys = sortingKeys(reshape(
      rows, {length, productOf(ArrayRef<Extent>(rows.shape()).drop_front())}));

  Tensor order = orderOfRows(keys);
  Tensor places = positionsAlong(order, 0);
  Tensor differs = notEqual(gather(keys, order, 0),
                            gather(keys, gather(order, places - 1, 0), 0));
  Tensor isFirst = squeeze(max(promote(differs, I32), 1), 1);
  isFirst = where(equal(places, 0), 1, maximum(isFirst, 0));
  Tensor starts = nonZeroPositions(isFirst);
  Tensor firsts = gather(order, starts, 0);
  Tensor next = positionsAlong(starts, 0) + 1;
  Tensor counts =
      where(less(next, starts.extent(0)), gather(starts, next, 0), length) -
      starts;
  Tensor groups =
      gather(scan(Combiner::Sum, isFirst, 0) - 1, inverseOf(order), 0);
  if (!node.flag("sorted", true)) {
    Tensor asMet = orderOf(firsts);
    firsts = gather(firsts, asMet, 0);
    counts = gather(counts, asMet, 0);
    groups = gather(inverseOf(asMet), groups, 0);
  }
  return {gather(x, firsts, axis), promote(firsts, I64), promote(groups, I64),
          promote(counts, I64)};
}

} // namespace

OperatorTable selectionOperators() {
  return {
      {"Compress", importCompress},
      {"NonMaxSuppression", importNonMaxSuppression},
      {"NonZero", importNonZero},
      {"Unique", importUnique},
  };
}

} // namespace mlir::tw
