// Operators that copy a tensor with some of its elements replaced.

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Operators/Operators.h"

#include "llvm/ADT/StringSwitch.h"

namespace mlir::tw {
namespace {

std::optional<Combiner> combinerOf(const Node &node) {
  std::string name =
      node.choice("reduction", {"none", "add", "mul", "max", "min"});
  bool isBool = node.input(0).type() == ElementType::Bool;
  return StringSwitch<std::optional<Combiner>>(name)
      .Case("add", isBool ? Combiner::Max : Combiner::Sum)
      .Case("mul", Combiner::Product)
      .Case("max", Combiner::Max)
      .Case("min", Combiner::Min)
      .Default(std::nullopt);
}

Tensor importScatterElements(const Node &node) {
  Tensor x = node.input(0);
  Tensor updates = node.input(2);
  int64_t axis = x.axis(node.integer("axis", 0));
  Tensor targets = positionsIn(x.extent(axis), node.input(1));
  Graph &graph = node.graph();
  require(graph.needEqual(targets.shape(), updates.shape()) &&
              targets.rank() == x.rank(),
          "indices of {} and updates of {} do not suit data of {}",
          spell(targets.shape()), spell(updates.shape()), spell(x.shape()));
  for (int64_t other : x.axesFrom(0)) {
    Extent missing =
        other == axis ? 0 : x.extent(other) - targets.extent(other);
    require(
        other == axis ||
            graph.needAtMost(
                targets.extent(other), x.extent(other),
                "its indices have a dimension of {0}, but its data only {1}"),
        "indices of {} are larger than data of {}", spell(targets.shape()),
        spell(x.shape()));
    targets = padAxis(targets, other, 0, missing, -1);
    updates = padAxis(updates, other, 0, missing);
  }
  return scatter(x, targets, updates, axis, combinerOf(node));
}

/// Scatters the rows of a matrix, each of which is one slice of the data.
Tensor importScatterND(const Node &node) {
  Tensor x = node.input(0);
  Tensor indices = node.input(1);
  Tensor updates = node.input(2);
  int64_t depth = indices.dim(-1);
  require(depth <= x.rank(), "indices of {} do not suit data of {}",
          spell(indices.shape()), spell(x.shape()));
  Shape expected(llvm::drop_end(indices.shape()));
  Extent count = elementsIn(expected);
  Shape row(llvm::drop_begin(x.shape(), depth));
  expected.append(row);
  require(node.graph().needEqual(updates.shape(), expected),
          "expected updates of {}, found {}", spell(expected),
          spell(updates.shape()));

  indices = reshape(indices, {count, depth});
  Tensor targets =
      broadcast(node.graph().scalar(ElementType::I32, 0), {count, 1});
  Extent rows = 1;
  for (int64_t axis : llvm::seq(depth)) {
    Tensor part = positionsIn(x.extent(axis), slice(indices, 1, axis, 1));
    targets = where(less(minimum(targets, part), 0), -1,
                    targets * x.extent(axis) + part);
    rows *= x.extent(axis);
  }
  Extent width = elementsIn(row);
  return reshape(scatter(reshape(x, {rows, width}), targets,
                         reshape(seenAs(updates, expected), {count, width}), 0,
                         combinerOf(node)),
                 x.shape());
}

/// Writes a run of steps into a cache, from a start for each of the batch.
Tensor importTensorScatter(const Node &node) {
  Tensor cache = node.input(0);
  Tensor update = node.input(1);
  int64_t axis = cache.axis(node.integer("axis", -2));
  Extent extent = cache.extent(axis);
  Shape expected = cache.shape();
  expected[axis] = update.extent(axis);
  require(axis > 0 &&
              node.graph().needAtMost(
                  expected[axis], extent,
                  "it cannot write {0} steps into a cache of {1}") &&
              node.graph().needEqual(update.shape(), expected),
          "cannot write {} into {} along axis {}", spell(update.shape()),
          spell(cache.shape()), axis);
  if (update.isEmpty())
    return cache;
  Tensor steps = positionsAlong(update, axis, {}, ElementType::I64);
  bool wraps = node.choice("mode", {"linear", "circular"}) == "circular";
  if (Tensor starts = node.optionalInput(2))
    steps =
        steps + alongAxis(wraps ? starts % extent + extent
                                : checkedWithin(starts, 0,
                                                extent - update.extent(axis)),
                          0, cache.rank());
  return scatter(cache,
                 convert(wraps ? steps % extent : steps, ElementType::I32),
                 update, axis);
}

} // namespace

OperatorTable scatterOperators() {
  return {
      {"Scatter", importScatterElements},
      {"ScatterElements", importScatterElements},
      {"ScatterND", importScatterND},
      {"TensorScatter", importTensorScatter},
  };
}

} // namespace mlir::tw
