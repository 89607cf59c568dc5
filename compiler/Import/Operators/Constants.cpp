// Operators whose results follow from constants and shapes.

#include "compiler/Import/Operators/Operators.h"

#include <cmath>

namespace mlir::tw {
namespace {

Tensor vectorOf(Graph &graph, ArrayRef<Extent> values) {
  return graph.shapeValues.hold({values.size()}, values, /*isLong=*/true);
}

Tensor importConstant(const Node &node) {
  Graph &graph = node.graph();
  if (node.has("value_int"))
    return graph.integers({}, node.integer("value_int"));
  if (node.has("value_ints"))
    return vectorOf(graph, asShape(node.integers("value_ints")));
  if (node.has("value_float"))
    return graph.scalar(ElementType::F32, node.real("value_float"));
  if (node.has("value_floats")) {
    Reals values = node.reals("value_floats");
    return graph.reals({values.size()}, values, ElementType::F32);
  }
  if (node.has("sparse_value"))
    return node.tensor("sparse_value");
  require(node.has("value"), "string constants are not supported");
  return node.tensor("value");
}

Tensor importConstantOfShape(const Node &node) {
  Tensor value = node.has("value") ? reshape(node.tensor("value"), {})
                                   : node.graph().scalar(ElementType::F32, 0);
  return broadcast(value, shapeIn(node.input(0)));
}

Tensor importShape(const Node &node) {
  Shape shape = node.input(0).shape();
  int64_t rank = std::ssize(shape);
  auto clamped = [&](int64_t position) {
    return std::clamp<int64_t>(position < 0 ? position + rank : position, 0,
                               rank);
  };
  int64_t end = clamped(node.integer("end", rank));
  int64_t start = std::min(clamped(node.integer("start", 0)), end);
  return vectorOf(node.graph(), ArrayRef(shape).slice(start, end - start));
}

Tensor importSize(const Node &node) {
  return node.graph().shapeValues.hold({}, node.input(0).elements(),
                                       /*isLong=*/true);
}

/// Not in doubles, which cannot tell neighbouring integers of 64 bits apart.
double countWholeSteps(int64_t start, int64_t limit, int64_t step) {
  require(step != 0, "the range's step is zero");
  if (step > 0 ? limit <= start : limit >= start)
    return 0;
  return double(llvm::divideCeil(uint64_t(std::max(start, limit)) -
                                     uint64_t(std::min(start, limit)),
                                 llvm::AbsoluteValue(step)));
}

/// Nothing unless the range's ends are whole and follow from open extents.
std::optional<Extent> countOpenSteps(const Tensor &start, const Tensor &limit,
                                     const Tensor &step) {
  Graph &graph = start.graph();
  if (start.elements() != 1 || limit.elements() != 1 || !step.isKnown())
    return std::nullopt;
  std::optional<Shape> span = isFloat(start.type())
                                  ? graph.shapeValues.extentsOf(limit - start)
                                  : (limit - start).knownExtents();
  if (!span)
    return std::nullopt;
  double stride = soleReal(step);
  int64_t parts = 1;
  while (std::fmod(stride * double(parts), 1) != 0 && parts < 1024)
    parts *= 2;
  stride *= double(parts);
  if (stride == 0 || stride != std::floor(stride) ||
      std::abs(stride) > maxTensorElements)
    return std::nullopt;
  return graph.facts.settled(span->front() * (stride < 0 ? -parts : parts))
      .ceilDiv(int64_t(std::abs(stride)));
}

int64_t countFixedSteps(const Tensor &start, const Tensor &limit,
                        const Tensor &step) {
  double count =
      isFloat(start.type())
          ? std::ceil((soleReal(limit) - soleReal(start)) / soleReal(step))
          : countWholeSteps(soleInteger(start), soleInteger(limit),
                            soleInteger(step));
  require(count <= maxTensorElements, "the range is endless, or too long");
  return int64_t(std::max(count, 0.0));
}

/// The ceiling of the exact quotient, which f32 may round down to a whole one.
Tensor countFloatSteps(const Tensor &span, const Tensor &stride) {
  Tensor rough = -floor(-span / stride);
  if (span.type() != ElementType::F32)
    return rough;
  // Products of these halves are exact.
  auto halves = [](const Tensor &x) {
    Tensor high =
        bitcast(bitcast(x, ElementType::I32) & -4096, ElementType::F32);
    return std::array{high, x - high};
  };
  Tensor rest = span;
  for (const Tensor &count : halves(rough))
    for (const Tensor &length : halves(stride))
      rest = rest - count * length;
  return where(less(0, rest / stride), rough + 1, rough);
}

Extent countSteps(const Tensor &start, const Tensor &limit,
                  const Tensor &step) {
  if (start.isKnown() && limit.isKnown() && step.isKnown())
    return countFixedSteps(start, limit, step);
  if (std::optional<Extent> count = countOpenSteps(start, limit, step))
    return *count;
  ElementType wide = isFloat(start.type()) ? start.type() : ElementType::I64;
  Tensor span = promote(limit, wide) - promote(start, wide);
  Tensor stride = checkedDivisor(promote(step, wide));
  Tensor count =
      isFloat(wide)
          ? minimum(countFloatSteps(span, stride), 0x1p32)
          : (span + stride -
             where(less(stride, 0), -1, stride.graph().scalar(wide, 1))) /
                stride;
  return readCount({cast(maximum(count, 0), ElementType::I64), 128});
}

Tensor importRange(const Node &node) {
  Tensor start = node.input(0);
  Tensor limit = node.input(1);
  Tensor step = node.input(2);
  Tensor steps = iota(node.graph(), countSteps(start, limit, step));
  return promote(steps, start.type()) * reshape(step, {}) + reshape(start, {});
}

Tensor importEyeLike(const Node &node) {
  Tensor x = node.input(0);
  require(x.rank() == 2, "expected a matrix, found {}", spell(x.shape()));
  Tensor diagonal = positionsAlong(x, 1) - positionsAlong(x, 0);
  return convert(equal(diagonal, node.integer("k", 0)),
                 typeAttribute(node, "dtype", x.type()));
}

} // namespace

OperatorTable constantOperators() {
  return {
      {"Constant", importConstant}, {"ConstantOfShape", importConstantOfShape},
      {"EyeLike", importEyeLike},   {"Range", importRange},
      {"Shape", importShape},       {"Size", importSize},
  };
}

} // namespace mlir::tw
