// The Reduce family, running totals, and the positions of extremes.

#include "compiler/Import/Builder/Sorting.h"
#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

using Reduction = Tensor (*)(const Tensor &, ArrayRef<int64_t>);

Tensor finish(const Node &node, const Tensor &result, ArrayRef<int64_t> axes) {
  return node.flag("keepdims", true) ? result : squeeze(result, axes);
}

Operator reduction(Reduction function) {
  return [=](const Node &node) {
    Tensor x = node.input(0);
    Axes axes = x.axes(node.list("axes", 1).value_or(Integers()));
    if (axes.empty() && !node.flag("noop_with_empty_axes"))
      axes = x.axesFrom(0);
    return finish(node, function(x, axes), axes);
  };
}

/// Applies a function of floats; to integers by way of F64.
Tensor asFloats(Tensor (*function)(const Tensor &), const Tensor &x) {
  return isFloat(x.type())
             ? function(x)
             : convert(function(convert(x, ElementType::F64)), x.type());
}

Tensor product(const Tensor &x, ArrayRef<int64_t> axes) {
  return reduce(Combiner::Product, x, axes);
}

Tensor sumSquare(const Tensor &x, ArrayRef<int64_t> axes) {
  return sum(x * x, axes);
}

Tensor normL1(const Tensor &x, ArrayRef<int64_t> axes) {
  return sum(abs(x), axes);
}

Tensor normL2(const Tensor &x, ArrayRef<int64_t> axes) {
  return asFloats(sqrt, sumSquare(x, axes));
}

Tensor logSum(const Tensor &x, ArrayRef<int64_t> axes) {
  return asFloats(log, sum(x, axes));
}

Tensor logSumExp(const Tensor &x, ArrayRef<int64_t> axes) {
  if (!isFloat(x.type()))
    return convert(logSumExp(convert(x, ElementType::F64), axes), x.type());
  Tensor top = max(x, axes);
  Tensor shift = where(less(abs(top), infinity), top, 0);
  return log(sum(exp(x - shift), axes)) + shift;
}

Operator position(Combiner extreme) {
  return [=](const Node &node) {
    Tensor x = node.input(0);
    int64_t axis = x.axis(node.integer("axis", 0));
    return finish(node,
                  positionOf(extreme, x, axis, node.flag("select_last_index")),
                  axis);
  };
}

Operator cumulative(Combiner combiner) {
  return [=](const Node &node) {
    Tensor x = node.input(0);
    int64_t axis = x.axis(soleInteger(node.input(1)));
    auto oriented = [&](const Tensor &y) {
      return node.flag("reverse")
                 ? slice(y, axis, y.dim(axis) - 1, y.dim(axis), -1)
                 : y;
    };
    x = oriented(x);
    if (node.flag("exclusive"))
      x = padAxis(x, axis, 1, -1, identityOf(combiner));
    return oriented(scan(combiner, x, axis));
  };
}

/// The result is always sorted, which `sorted` = 0 allows.
Tensors importTopK(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.integer("axis", -1));
  int64_t k =
      node.opset() < 10 ? node.integer("k") : soleInteger(node.input(1));
  require(k >= 0 && k <= x.dim(axis), "expected a k from 0 to {}, found {}",
          x.dim(axis), k);
  Tensor keys = sortingKeys(x);
  Tensor order =
      sortedOrder(node.flag("largest", true) ? ~keys : keys, axis, k);
  return {gatherAlong(x, order, axis), promote(order, ElementType::I64)};
}

} // namespace

OperatorTable reductionOperators() {
  return {
      {"ArgMax", position(Combiner::Max)},
      {"ArgMin", position(Combiner::Min)},
      {"CumProd", cumulative(Combiner::Product)},
      {"CumSum", cumulative(Combiner::Sum)},
      {"ReduceL1", reduction(normL1)},
      {"ReduceL2", reduction(normL2)},
      {"ReduceLogSum", reduction(logSum)},
      {"ReduceLogSumExp", reduction(logSumExp)},
      {"ReduceMax", reduction(max)},
      {"ReduceMean", reduction(mean)},
      {"ReduceMin", reduction(min)},
      {"ReduceProd", reduction(product)},
      {"ReduceSum", reduction(sum)},
      {"ReduceSumSquare", reduction(sumSquare)},
      {"TopK", importTopK},
  };
}

} // namespace mlir::tw
