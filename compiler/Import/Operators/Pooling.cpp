// Pools: reductions under a sliding window, or over a whole image.

#include "compiler/Import/Operators/Operators.h"
#include "compiler/Import/Operators/Window.h"

namespace mlir::tw {
namespace {

Window windowOf(const Node &node) {
  return placeWindow(node, node.input(0), node.integers("kernel_shape"));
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

Tensor importMaxPool(const Node &node) {
  return pool(Combiner::Max, node.input(0), windowOf(node),
              -std::numeric_limits<double>::infinity());
}

/// How many taps count at each output along one dimension. What ceil_mode adds
/// past the stated padding never does.
Reals countTaps(const Slide &slide, bool withPadding) {
  int64_t first = withPadding ? -slide.before : 0;
  int64_t end = slide.input + (withPadding ? slide.after : 0);
  Reals counts;
  for (int64_t output : llvm::seq(slide.output)) {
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

} // namespace

OperatorTable poolingOperators() {
  return {
      {"AveragePool", importAveragePool},
      {"GlobalAveragePool", importGlobalAveragePool},
      {"GlobalMaxPool", importGlobalMaxPool},
      {"MaxPool", importMaxPool},
  };
}

} // namespace mlir::tw
