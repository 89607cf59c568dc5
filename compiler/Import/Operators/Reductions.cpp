// The Reduce family, running totals, and the positions of extremes.

#include "compiler/Import/Builder/RunningProducts.h"
#include "compiler/Import/Builder/Sorting.h"
#include "compiler/Import/Operators/ByData.h"
#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

using Reduction = Tensor (*)(const Tensor &, ArrayRef<int64_t>);

Tensor finish(const Node &node, const Tensor &result, ArrayRef<int64_t> axes) {
  return node.flag("keepdims", true) ? result : squeeze(result, axes);
}

Operator
reduction(const std::function<std::remove_pointer_t<Reduction>> &function) {
  return [=](const Node &node) {
    Tensor x = node.input(0);
    if (isData(node, 1)) {
      Tensor y = reduceByData(x, node.input(1), function);
      return node.flag("keepdims", true) ? y : squeezeByData(y, node.input(1));
    }
    Axes axes = x.axes(node.list("axes", 1).value_or(Integers()));
    if (axes.empty() && !node.flag("noop_with_empty_axes"))
      axes = x.axesFrom(0);
    return finish(node, function(x, axes), axes);
  };
}

/// A reduction of floats, which takes integers by way of F64, since its sums
/// may overflow where its result does not.
Operator floatReduction(Reduction function) {
  return reduction([=](const Tensor &x, ArrayRef<int64_t> axes) {
    return isFloat(x.type())
               ? function(x, axes)
               : cast(function(convert(x, ElementType::F64), axes), x.type());
  });
}

/// The sum of integers may overflow too, so the two halves of each are summed
/// apart, and divided as digits are.
Tensor average(const Tensor &x, ArrayRef<int64_t> axes) {
  using enum ElementType;
  if (isFloat(x.type()) || x.isEmpty())
    return mean(x, axes);
  if (tilewright::elementBytes(x.type()) < 8)
    return convert(mean(convert(x, I64), axes), x.type());
  // Flipping the top bit adds 2^63, after which no number is negative.
  double bias = isUnsigned(x.type()) ? 0 : 0x1p63;
  Tensor raised = convert(x, U64) ^ bias;
  Tensor high = sum(raised >> x.graph().scalar(U64, 32), axes);
  Extent count = 1;
  for (int64_t axis : axes)
    count *= x.extent(axis);
  Tensor low = high % count * 0x1p32 + sum(raised & (0x1p32 - 1), axes);
  Tensor below =
      convert((high / count * 0x1p32 + low / count) ^ bias, x.type());
  return where(less(below, 0) & notEqual(low % count, 0), below + 1, below);
}

Tensor sumSquare(const Tensor &x, ArrayRef<int64_t> axes) {
  return sum(x * x, axes);
}

Tensor normL1(const Tensor &x, ArrayRef<int64_t> axes) {
  return sum(abs(x), axes);
}

Tensor normL2(const Tensor &x, ArrayRef<int64_t> axes) {
  return sqrt(sumSquare(x, axes));
}

Tensor logSum(const Tensor &x, ArrayRef<int64_t> axes) {
  return log(sum(x, axes));
}

Tensor logSumExp(const Tensor &x, ArrayRef<int64_t> axes) {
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

Tensor accumulate(const Node &node, Combiner combiner, int64_t axis) {
  auto oriented = [&](const Tensor &y) {
    return node.flag("reverse")
               ? slice(y, axis, y.extent(axis) - 1, y.extent(axis), -1)
               : y;
  };
  Tensor x = oriented(node.input(0));
  if (node.flag("exclusive"))
    x = padAxis(x, axis, 1, -1, identityOf(combiner));
  return oriented(combiner == Combiner::Product ? runningProduct(x, axis)
                                                : scan(combiner, x, axis));
}

Operator cumulative(Combiner combiner) {
  return [=](const Node &node) {
    Tensor x = node.input(0);
    return alongDataAxis(x, node.input(1), x.rank(), [&](int64_t axis) {
      return accumulate(node, combiner, axis);
    });
  };
}

/// The result is always sorted, which `sorted` = 0 allows.
Tensors importTopK(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.integer("axis", -1));
  Tensor wanted = node.opset() < 10
                      ? node.graph().integers({}, node.integer("k"))
                      : node.input(1);
  Extent length = x.extent(axis);
  if (int64_t k = wanted.isKnown() ? soleInteger(wanted) : 0;
      k < 0 || k > length.highest())
    refuse("expected a k from 0 to {}, found {}", length, k);
  Extent k = readCount({wanted, 100, length});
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
      {"ReduceL2", floatReduction(normL2)},
      {"ReduceLogSum", floatReduction(logSum)},
      {"ReduceLogSumExp", floatReduction(logSumExp)},
      {"ReduceMax", reduction(max)},
      {"ReduceMean", reduction(average)},
      {"ReduceMin", reduction(min)},
      {"ReduceProd", reduction(product)},
      {"ReduceSum", reduction(sum)},
      {"ReduceSumSquare", reduction(sumSquare)},
      {"TopK", importTopK},
  };
}

} // namespace mlir::tw
