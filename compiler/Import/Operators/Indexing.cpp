// Operators that select elements, or pad around them.

#include "compiler/Import/Operators/ByData.h"
#include "compiler/Import/Operators/IntegerProducts.h"
#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

/// Where `index` points in a dimension of `extent`, or past it.
Extent placeOf(const Extent &index, const Extent &extent, Facts &facts) {
  if (index.isFixed() && index.fixed() >= maxTensorElements)
    return extent;
  if (index.isFixed() && index.fixed() < -maxTensorElements)
    return -1;
  return index + extent * facts.min(facts.max(index * -1, 0), 1);
}

Tensor sliceAxis(const Tensor &x, int64_t axis, Extent start, Extent end,
                 int64_t step) {
  require(step != 0, "a step is zero");
  Facts &facts = x.graph().facts;
  Extent extent = x.extent(axis);
  if (extent == 0)
    return x;
  int64_t longest = std::clamp<int64_t>(extent.highest(), 1, maxTensorElements);
  step = std::clamp(step, -longest, longest);
  start = placeOf(start, extent, facts);
  end = placeOf(end, extent, facts);
  Extent span;
  if (step > 0) {
    end = facts.min(end, extent);
    span = facts.atMost(0, start) ? end - start : facts.min(end - start, end);
  } else {
    start = facts.min(facts.max(start, 0), extent - 1);
    span = start - facts.max(end, -1);
  }
  return sliceUnchecked(x, axis, facts.max(start, 0),
                        facts.settled(span).ceilDiv(std::abs(step)), step);
}

Tensor importSlice(const Node &node) {
  if (isData(node, {1, 2, 3, 4}))
    return sliceByData(node);
  Tensor x = node.input(0);
  Shape starts = node.extents("starts", 1);
  Shape ends = node.extents("ends", 2);
  Integers axes = node.list("axes", 3).value_or(
      llvm::to_vector(llvm::seq(std::ssize(starts))));
  Integers steps = node.list("steps", 4).value_or(Integers(starts.size(), 1));
  require(llvm::all_equal(
              {starts.size(), ends.size(), x.axes(axes).size(), steps.size()}),
          "expected equally many starts, ends, axes and steps");
  for (auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps))
    x = sliceAxis(x, x.axis(axis), start, end, step);
  return x;
}

/// Without sizes the parts are equal, but for a smaller last one.
Tensors importSplit(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.integer("axis", 0));
  Extent extent = x.extent(axis);
  Graph &graph = node.graph();
  Shape sizes =
      node.optionalInput(1) ? shapeIn(node.input(1)) : node.extents("split", 1);
  if (sizes.empty())
    for (Extent left = extent; sizes.size() < node.outputCount();
         left = left - sizes.back())
      sizes.push_back(
          sizes.size() + 1 == node.outputCount()
              ? left
              : graph.facts.min(left, extent.ceilDiv(node.outputCount())));
  Tensors parts;
  Extent start = 0;
  for (const Extent &size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  require(graph.needEqual(start, extent,
                          "its parts add up to {0}, but the axis has {1}"),
          "the parts add up to {}, but the axis has {}", start, extent);
  return parts;
}

Tensor importGather(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.integer("axis", 0));
  return gather(keptNarrow(x), checkedIndices(node.input(1), x.extent(axis)),
                axis);
}

Tensor importGatherElements(const Node &node) {
  Tensor x = node.input(0);
  Tensor indices = node.input(1);
  int64_t axis = x.axis(node.integer("axis", 0));
  for (int64_t other : x.axesFrom(0))
    if (other != axis)
      x = slice(x, other, 0, indices.extent(other));
  return gatherAlong(x, checkedIndices(indices, x.extent(axis)), axis);
}

Tensor importGatherND(const Node &node) {
  Tensor x = node.input(0);
  Tensor indices = node.input(1);
  int64_t batch = node.integer("batch_dims", 0);
  int64_t depth = indices.dim(-1);
  int64_t last = indices.rank() - 1;
  require(batch >= 0 && batch <= last && batch + depth <= x.rank(),
          "indices of {} with {} batch dimensions do not suit data of {}",
          spell(indices.shape()), batch, spell(x.shape()));
  Shape shape(llvm::drop_end(indices.shape()));
  Shape aligned = shape;
  aligned.append(x.rank() - batch - depth, 1);
  auto subscripts = llvm::to_vector_of<Subscript>(llvm::seq(batch));
  for (int64_t part : llvm::seq(depth))
    subscripts.emplace_back(reshape(
        checkedIndices(slice(indices, last, part, 1), x.extent(batch + part)),
        aligned));
  for (int64_t axis : x.axesFrom(batch + depth)) {
    subscripts.emplace_back(std::ssize(shape));
    shape.push_back(x.extent(axis));
  }
  return lookUp(x, shape, subscripts);
}

/// Before opset 11 a negative index does not count from the end.
Tensor importOneHot(const Node &node) {
  Tensor indices = cast(node.input(0), ElementType::I64);
  Extent depth = readCount({cast(node.input(1), ElementType::I64), 16});
  Tensor values = reshape(node.input(2), {2});
  if (node.opset() >= 11)
    indices = where(less(indices, 0), indices + depth, indices);
  int64_t axis = unsqueeze(indices, 0).axis(node.integer("axis", -1));
  indices = unsqueeze(indices, axis);
  return where(
      equal(indices, positionsAlong(indices, axis, depth, indices.type())),
      slice(values, 0, 1, 1), slice(values, 0, 0, 1));
}

Tensor importTrilu(const Node &node) {
  Tensor x = node.input(0);
  Tensor diagonal =
      promote(positionsAlong(x, x.axis(-1)) - positionsAlong(x, x.axis(-2)),
              ElementType::I64);
  Operand k = node.optionalInput(1) ? Operand(reshape(node.input(1), {})) : 0;
  return where(node.flag("upper", true) ? lessEqual(k, diagonal)
                                        : lessEqual(diagonal, k),
               x, 0);
}

Tensor importReverseSequence(const Node &node) {
  Tensor x = node.input(0);
  int64_t time = x.axis(node.integer("time_axis", 0));
  Tensor lengths = alongAxis(
      convert(checkedWithin(node.input(1), 0, x.extent(time), "lengths"),
              ElementType::I32),
      x.axis(node.integer("batch_axis", 1)), x.rank());
  Tensor steps = positionsAlong(x, time);
  return gatherAlong(x, where(less(steps, lengths), lengths - 1 - steps, steps),
                     time);
}

/// Pads one axis with the tensor's own elements.
Tensor padFromWithin(const Tensor &x, int64_t axis, const Extent &before,
                     const Extent &after, StringRef mode) {
  Extent extent = x.extent(axis);
  require(
      x.graph().needAtMost(1, extent, "the dimension that it pads is empty"),
      "cannot pad an empty axis in the mode '{}'", mode.str());
  Extent count = x.graph().asExtent(extent + before + after);
  Tensor index = iota(x.graph(), count) - before;
  if (mode == "edge")
    return gather(x, clamp(index, 0, extent - 1), axis);
  Extent period =
      mode == "wrap" ? extent : x.graph().facts.max(extent * 2 - 2, 1);
  Tensor turn = (index % period + period) % period;
  return gather(x, mode == "wrap" ? turn : minimum(turn, period - turn), axis);
}

Tensor padWithValue(const Node &node, const Shape &before, const Shape &after) {
  Tensor x = node.input(0);
  Tensor value = node.optionalInput(2);
  if (!value || value.isEmpty())
    return pad(x, before, after, node.real("value", 0));
  if (value.isConstant() && (isFloat(x.type()) || soleReal(value) == 0))
    return pad(x, before, after, soleReal(value));
  Tensor inside =
      broadcast(node.graph().scalar(ElementType::Bool, 1), x.shape());
  return where(pad(inside, before, after), pad(x, before, after),
               reshape(value, {}));
}

Tensor importPad(const Node &node) {
  if (isData(node, {1, 3}))
    return padByData(node);
  Tensor x = node.input(0);
  Shape pads = node.extents("pads", 1);
  Integers axes = node.list("axes", 3).value_or(x.axesFrom(0));
  require(pads.size() == 2 * axes.size(), "expected {} pads, found {}",
          2 * axes.size(), pads.size());
  Shape before(x.rank());
  Shape after(x.rank());
  for (auto [position, axis] : llvm::enumerate(axes)) {
    before[x.axis(axis)] = pads[position];
    after[x.axis(axis)] = pads[position + axes.size()];
  }
  std::string mode =
      node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant")
    return padWithValue(node, before, after);

  Facts &facts = node.graph().facts;
  auto cropping = [&](Shape amounts) {
    for (Extent &amount : amounts)
      amount = facts.min(amount, 0);
    return amounts;
  };
  x = pad(x, cropping(before), cropping(after));
  for (auto [axis, low, high] : llvm::enumerate(before, after))
    if (!low.atMost(0) || !high.atMost(0))
      x = padFromWithin(x, axis, elementsIn(facts.settled(low)),
                        elementsIn(facts.settled(high)), mode);
  return x;
}

Tensor importCenterCropPad(const Node &node) {
  Tensor x = node.input(0);
  Shape sizes = shapeIn(node.input(1));
  Integers axes = node.integers("axes", x.axesFrom(0));
  require(sizes.size() == axes.size(), "expected {} sizes, found {}",
          axes.size(), sizes.size());
  Facts &facts = node.graph().facts;
  for (auto [axis, size] : llvm::zip_equal(axes, sizes)) {
    Extent extent = x.extent(axis);
    Extent added = facts.settled(elementsIn(size) - extent);
    x = padAxis(x, x.axis(axis), added.floorDiv(2), added.ceilDiv(2));
    x = sliceUnchecked(x, x.axis(axis),
                       facts.settled(extent - size).floorDiv(2), size);
  }
  return x;
}

} // namespace

OperatorTable indexingOperators() {
  return {
      {"CenterCropPad", importCenterCropPad},
      {"Gather", importGather},
      {"GatherElements", importGatherElements},
      {"GatherND", importGatherND},
      {"OneHot", importOneHot},
      {"Pad", importPad},
      {"ReverseSequence", importReverseSequence},
      {"Slice", importSlice},
      {"Split", importSplit},
      {"Trilu", importTrilu},
  };
}

} // namespace mlir::tw
