// Fourier transforms, and the windows and filter banks that go with them.

#include "compiler/Import/Builder/Fourier.h"
#include "compiler/Import/Operators/ByData.h"
#include "compiler/Import/Operators/Operators.h"

#include <cmath>

#include <numbers>

namespace mlir::tw {
namespace {

constexpr double fullTurn = 2 * std::numbers::pi;

/// Before opset 20 the axis is an attribute, with another default.
Tensor importDft(const Node &node) {
  Tensor x = node.input(0);
  Tensor given = node.optionalInput(2);
  if (!given)
    given = node.graph().integers(
        {}, node.opset() < 20 ? node.integer("axis", 1) : -2);
  return alongDataAxis(x, given, x.rank() - 1, [&](int64_t axis) {
    require(axis != x.axis(-1),
            "cannot transform along the last axis, which holds the parts of a "
            "complex number");
    Transform transform{x.extent(axis), node.flag("inverse"),
                        node.flag("onesided")};
    if (Tensor length = node.optionalInput(1))
      transform.length = readCount({length, x.extent(axis).typical()});
    else if (transform.inverse && transform.onesided)
      transform.length = node.graph().asExtent((x.extent(axis) - 1) * 2);
    return swapAxes(transformed(swapAxes(x, axis, -2), transform), axis, -2);
  });
}

Tensor importStft(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0);
  require(x.rank() == 2 || x.rank() == 3, "expected three dimensions, found {}",
          spell(x.shape()));
  // PyTorch leaves out the last axis of a real signal.
  x = x.rank() == 2 ? unsqueeze(x, 2) : x;
  Extent step = readCount({node.input(1), 16});
  Tensor window = node.optionalInput(2);
  Tensor given = node.optionalInput(3);
  Extent length = window  ? window.elements()
                  : given ? readCount({given, 16})
                          : x.extent(1);
  require(
      graph.needAtMost(1, step, "its frames are {1} samples apart") &&
          graph.needAtMost(
              length, x.extent(1),
              "its window needs a dimension of at least {0}, but has {1}") &&
          (!window || !given || !given.isKnown() ||
           length == soleInteger(given)),
      "cannot take frames of {} at steps of {} from {} samples", length, step,
      x.extent(1));
  Extent count = graph.facts.settled(x.extent(1) - length).floorDiv(step) + 1;
  SmallVector<AffineExpr> at = graph.loops(4);
  Tensor frames = step.isFixed()
                      ? view({x, {at[0], at[1] * step.fixed() + at[2], at[3]}},
                             {x.extent(0), count, length, x.dim(2)})
                      : gather(x,
                               unsqueeze(iota(graph, count), 1) * step +
                                   iota(graph, length),
                               1);
  if (window)
    frames = frames * reshape(window, {length, 1});
  return transformed(
      frames, {.length = length, .onesided = node.flag("onesided", true)});
}

Tensor asOutput(const Node &node, const Tensor &x) {
  return cast(x, typeAttribute(node, "output_datatype", ElementType::F32));
}

/// Constants are worked out in f64, whose functions some devices lack.
ElementType workingType(const Node &node) {
  return llvm::all_of(node.inputs(), std::mem_fn(&Tensor::isKnown))
             ? ElementType::F64
             : ElementType::F32;
}

/// A window that is a constant and two harmonics.
Operator cosineWindow(double constant, double first, double second) {
  return [=](const Node &node) {
    Extent size = readCount({node.input(0), 512, maxTableElements});
    Tensor angles = promote(iota(node.graph(), size), workingType(node)) *
                    fullTurn / (node.flag("periodic", true) ? size : size - 1);
    return asOutput(node, constant - first * floatOp<math::CosOp>(angles) +
                              second * floatOp<math::CosOp>(2 * angles));
  };
}

/// Triangular filters, whose corners are evenly spaced in mels and then rounded
/// down to bins.
Tensor importMelWeightMatrix(const Node &node) {
  Graph &graph = node.graph();
  ElementType type = workingType(node);
  Shape sizes = readCounts({{node.input(0), 80, maxTableElements},
                            {node.input(1), 512, maxTableElements}});
  auto hertz = [&](size_t position) {
    return promote(reshape(node.input(position), {}), type);
  };
  Tensor low = log(1 + hertz(3) / 700);
  Tensor step = (log(1 + hertz(4) / 700) - low) / (sizes[0] + 2);
  Tensor corners =
      floor((exp(low + promote(iota(graph, sizes[0] + 2), type) * step) - 1) *
            700 * (sizes[1] + 1) / hertz(2));
  auto corner = [&](int64_t which) {
    return slice(corners, 0, which, sizes[0]);
  };
  Tensor bins =
      unsqueeze(promote(iota(graph, sizes[1].floorDiv(2) + 1), type), 1);
  Tensor foot = where(less(bins, corner(1)), corner(0), corner(2));
  return asOutput(node,
                  where(equal(bins, corner(1)), 1,
                        where(less(corner(0), bins) & less(bins, corner(2)),
                              (bins - foot) / (corner(1) - foot), 0)));
}

} // namespace

OperatorTable signalOperators() {
  return {
      {"BlackmanWindow", cosineWindow(0.42, 0.5, 0.08)},
      {"DFT", importDft},
      {"HammingWindow", cosineWindow(25.0 / 46, 21.0 / 46, 0)},
      {"HannWindow", cosineWindow(0.5, 0.5, 0)},
      {"MelWeightMatrix", importMelWeightMatrix},
      {"STFT", importStft},
  };
}

} // namespace mlir::tw
