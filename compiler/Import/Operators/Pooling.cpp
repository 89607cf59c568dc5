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
  Shape shape = outputShape(x.dim(0), x.dim(1), window);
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
  return contract(combiner, outputShape(x.dim(0), x.dim(1), window), taps,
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
  Tensor flat = reshape(promote(iota(node.graph(), x.size()), ElementType::I32),
                        x.shape());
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
  return renumbered +
         first * elementCount(Shape(llvm::drop_begin(x.shape(), 2)));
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
  Shape shape = outputShape(x.dim(0), x.dim(1), window);
  Shape wanted = node.list("output_shape", 2).value_or(shape);
  require(wanted.size() == shape.size(),
          "expected an output_shape of {} dimensions, found {}", shape.size(),
          spell(wanted));
  Tensor zeros =
      broadcast(node.graph().scalar(x.type(), 0), elementCount(wanted));
  return reshape(
      scatter(zeros,
              positionsIn(zeros.size(), reshape(node.input(1), x.size())),
              reshape(x, x.size()), 0),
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
Reals countTaps(const Slide &slide, bool withPadding) {
  int64_t first = withPadding ? -slide.before : 0;
  int64_t end = slide.input + (withPadding ? slide.after : 0);
  Reals counts;
  for (int64_t output : llvm::seq(tableSize(slide.output))) {
    auto tapsBefore = [&](int64_t position) {
      int64_t start = output * slide.stride - slide.before;
      return std::clamp<int64_t>(
          llvm::divideCeilSigned(position - start, slide.dilation), 0,
          slide.taps);
    };
    counts.push_back(tapsBefore(end) - tapsBefore(first));
  }
  return counts;
}

Tensor importAveragePool(const Node &node) {
  Tensor x = node.input(0);
  Window window = windowOf(node);
  Tensor total = pool(Combiner::Sum, x, window, 0);
  Tensor divisor = node.graph().scalar(x.type(), 1);
  for (auto [dim, slide] : llvm::enumerate(window)) {
    Reals counts = countTaps(slide, node.flag("count_include_pad"));
    if (llvm::all_equal(counts))
      counts.resize(1);
    divisor = divisor * alongAxis(node.graph().reals(std::ssize(counts), counts,
                                                     x.type()),
                                  dim + 2, x.rank());
  }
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
