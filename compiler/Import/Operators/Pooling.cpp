// Pools: reductions under a sliding window, or over a whole image.

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Operators/Operators.h"
#include "compiler/Import/Operators/Window.h"

namespace mlir::tw {
namespace {

Window windowOf(const Node &node) {
  return placeWindow(node, node.input(0), node.integers("kernel_shape"));
}

/// The elements under the window: the output's dimensions, then the taps'.
Tensor patches(const Tensor &x, const Window &window, double padding) {
  SmallVector<AffineExpr> loops = x.graph().loops(x.rank() + window.size());
  Shape shape = outputShape(x.extent(0), x.extent(1), window);
  for (const Slide &slide : window)
    shape.push_back(slide.taps);
  return view(underWindow(x, window, padding,
                          ArrayRef(loops).take_front(x.rank()),
                          ArrayRef(loops).drop_front(x.rank())),
              shape);
}

Tensor pool(Combiner combiner, const Tensor &x, const Window &window,
            double padding) {
  SmallVector<AffineExpr> loops = x.graph().loops(x.rank() + window.size());
  Shape taps;
  for (const Slide &slide : window)
    taps.push_back(slide.taps);
  return contract(combiner, outputShape(x.extent(0), x.extent(1), window), taps,
                  underWindow(x, window, padding,
                              ArrayRef(loops).take_front(x.rank()),
                              ArrayRef(loops).drop_front(x.rank())));
}

/// The flat position in the input of each window's first largest element.
Tensor positionsOfLargest(const Node &node, const Window &window) {
  Tensor x = node.input(0);
  Tensor values = patches(x, window, -infinity);
  Axes taps = values.axesFrom(x.rank());
  Tensor hit = equal(values, max(values, taps)) | notEqual(values, values);
  Tensor flat = reshape(
      promote(iota(node.graph(), x.elements()), ElementType::I32), x.shape());
  Tensor first = squeeze(
      min(where(hit, patches(flat, window, infinity), infinity), taps), taps);
  if (!node.flag("storage_order"))
    return first;
  // Each image is numbered by columns instead.
  Tensor renumbered = node.graph().scalar(first.type(), 0);
  for (const Slide &slide : llvm::reverse(window)) {
    renumbered = renumbered * slide.input + first % slide.input;
    first = first / slide.input;
  }
  return renumbered + first * productOf(Shape(llvm::drop_begin(x.shape(), 2)));
}

Tensors importMaxPool(const Node &node) {
  Window window = windowOf(node);
  Tensors results{pool(Combiner::Max, node.input(0), window, -infinity)};
  if (node.outputCount() > 1)
    results.push_back(
        promote(positionsOfLargest(node, window), ElementType::I64));
  return results;
}

/// The indices refer to output_shape, as in PyTorch and ONNX Runtime.
Tensor importMaxUnpool(const Node &node) {
  Tensor x = node.input(0);
  Window window = readWindow(node, x, node.integers("kernel_shape"));
  for (Slide &slide : window)
    slide.output = (slide.input - 1) * slide.stride + slide.taps -
                   slide.before - slide.after;
  Shape shape = outputShape(x.extent(0), x.extent(1), window);
  for (Extent &extent : shape)
    extent = node.graph().asExtent(extent);
  Shape wanted = node.optionalInput(2) ? shapeIn(node.input(2)) : shape;
  require(wanted.size() == shape.size(),
          "expected an output_shape of {} dimensions, found {}", shape.size(),
          spell(wanted));
  Tensor zeros =
      broadcast(node.graph().scalar(x.type(), 0), elementsIn(wanted));
  return reshape(scatter(zeros,
                         positionsIn(zeros.elements(),
                                     reshape(node.input(1), x.elements())),
                         reshape(x, x.elements()), 0),
                 wanted);
}

Tensor importLpPool(const Node &node) {
  Tensor x = node.input(0);
  Tensor values = patches(x, windowOf(node), 0);
  Axes taps = values.axesFrom(x.rank());
  return squeeze(norm(values, taps, node.integer("p", 2)), taps);
}

/// How many taps count at each output along one dimension. What ceil_mode adds
/// past the stated padding never does.
Tensor countTaps(const Tensor &x, const Slide &slide, bool withPadding) {
  Graph &graph = x.graph();
  Extent first = withPadding ? 0 : slide.before;
  Extent end = slide.before + slide.input + (withPadding ? slide.after : 0);
  if (!slide.input.isFixed()) {
    if ((withPadding || (slide.before == 0 && slide.after == 0)) &&
        !slide.roundsUp)
      return graph.scalar(x.type(), slide.taps);
    Tensor starts =
        promote(iota(graph, slide.output), ElementType::I32) * slide.stride;
    auto tapsBefore = [&](const Extent &position) {
      return clamp((position - starts + (slide.dilation - 1)) / slide.dilation,
                   0, slide.taps);
    };
    return promote(tapsBefore(end) - tapsBefore(first), x.type());
  }
  Reals counts;
  for (int64_t output : llvm::seq(tableSize(slide.output.fixed()))) {
    auto tapsBefore = [&](const Extent &position) {
      return std::clamp<int64_t>(
          llvm::divideCeilSigned(position.fixed() - output * slide.stride,
                                 slide.dilation),
          0, slide.taps);
    };
    counts.push_back(tapsBefore(end) - tapsBefore(first));
  }
  if (llvm::all_equal(counts))
    counts.resize(1);
  return graph.reals({counts.size()}, counts, x.type());
}

Tensor importAveragePool(const Node &node) {
  Tensor x = node.input(0);
  Window window = windowOf(node);
  Tensor total = pool(Combiner::Sum, x, window, 0);
  Tensor divisor = node.graph().scalar(x.type(), 1);
  for (auto [dim, slide] : llvm::enumerate(window))
    divisor =
        divisor * alongAxis(countTaps(x, slide, node.flag("count_include_pad")),
                            dim + 2, x.rank());
  return total / divisor;
}

Tensor importGlobalAveragePool(const Node &node) {
  return mean(node.input(0), node.input(0).axesFrom(2));
}

Tensor importGlobalMaxPool(const Node &node) {
  return max(node.input(0), node.input(0).axesFrom(2));
}

Tensor importGlobalLpPool(const Node &node) {
  return norm(node.input(0), node.input(0).axesFrom(2), node.integer("p", 2));
}

} // namespace

OperatorTable poolingOperators() {
  return {
      {"AveragePool", importAveragePool},
      {"GlobalAveragePool", importGlobalAveragePool},
      {"GlobalLpPool", importGlobalLpPool},
      {"GlobalMaxPool", importGlobalMaxPool},
      {"LpPool", importLpPool},
      {"MaxPool", importMaxPool},
      {"MaxUnpool", importMaxUnpool},
  };
}

} // namespace mlir::tw
