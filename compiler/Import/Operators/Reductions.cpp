// The Reduce family, and the positions of extremes.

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

Tensor min(const Tensor &x, ArrayRef<int64_t> axes) {
  return reduce(Combiner::Min, x, axes);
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
  Tensor shift =
      where(less(abs(top), std::numeric_limits<double>::infinity()), top, 0);
  return log(sum(exp(x - shift), axes)) + shift;
}

/// A NaN counts as the extreme, as in NumPy.
Operator positionOf(Combiner extreme) {
  return [=](const Node &node) {
    Tensor x = node.input(0);
    int64_t axis = x.axis(node.integer("axis", 0));
    require(x.dim(axis) > 0, "axis {} is empty", axis);
    bool last = node.flag("select_last_index");
    Tensor hit = equal(x, reduce(extreme, x, axis)) | notEqual(x, x);
    Tensor positions =
        alongAxis(iota(node.graph(), x.dim(axis)), axis, x.rank());
    Tensor hits = where(hit, positions, last ? 0 : x.dim(axis) - 1);
    return finish(node, last ? max(hits, axis) : min(hits, axis), axis);
  };
}

} // namespace

OperatorTable reductionOperators() {
  return {
      {"ArgMax", positionOf(Combiner::Max)},
      {"ArgMin", positionOf(Combiner::Min)},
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
  };
}

} // namespace mlir::tw
