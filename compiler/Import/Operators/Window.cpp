// Output sizes and padding of sliding windows, as ONNX specifies them.

#include "compiler/Import/Operators/Window.h"

#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

Integers readList(const Node &node, StringRef name, size_t count,
                  int64_t least) {
  Integers values = node.integers(name, Integers());
  if (values.empty())
    values.assign(count, least);
  require(values.size() == count, "expected {} {}, found {}", count, name.str(),
          values.size());
  for (int64_t value : values)
    require(value >= least && value <= maxTensorElements,
            "expected {} of {} or more, found {}", name.str(), least, value);
  return values;
}

void padToSameSize(Slide &slide, bool extraAfter) {
  slide.output = llvm::divideCeilSigned(slide.input, slide.stride);
  int64_t total = std::max<int64_t>(
      (slide.output - 1) * slide.stride + slide.span() - slide.input, 0);
  slide.before = extraAfter ? total / 2 : total - total / 2;
  slide.after = total - slide.before;
}

void countOutputs(Slide &slide, bool roundUp) {
  int64_t room = slide.before + slide.input + slide.after - slide.span();
  slide.output = 1 + (roundUp ? llvm::divideCeilSigned(room, slide.stride)
                              : llvm::divideFloorSigned(room, slide.stride));
  // A window may not start in the padding at the end.
  if (roundUp &&
      (slide.output - 1) * slide.stride >= slide.before + slide.input)
    --slide.output;
  require(slide.output > 0,
          "a window of {} does not fit a dimension of {} with its padding",
          slide.span(), slide.input);
}

} // namespace

std::string autoPad(const Node &node) {
  return node.choice("auto_pad",
                     {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window readWindow(const Node &node, const Tensor &x, ArrayRef<int64_t> taps) {
  size_t rank = taps.size();
  require(rank > 0 && size_t(x.rank()) == rank + 2 && elementCount(taps) > 0,
          "a window of {} does not suit an input of {}", spell(taps),
          spell(x.shape()));
  Integers strides = readList(node, "strides", rank, 1);
  Integers dilations = readList(node, "dilations", rank, 1);
  Integers pads = autoPad(node) == "NOTSET"
                      ? readList(node, "pads", 2 * rank, 0)
                      : Integers(2 * rank);
  Window window;
  for (size_t dim = 0; dim < rank; ++dim)
    window.push_back({x.dim(dim + 2), taps[dim], strides[dim], dilations[dim],
                      pads[dim], pads[dim + rank]});
  return window;
}

Window placeWindow(const Node &node, const Tensor &x, ArrayRef<int64_t> taps) {
  Window window = readWindow(node, x, taps);
  std::string mode = autoPad(node);
  for (Slide &slide : window) {
    if (mode.starts_with("SAME"))
      padToSameSize(slide, mode == "SAME_UPPER");
    else
      countOutputs(slide, mode == "NOTSET" && node.flag("ceil_mode"));
  }
  return window;
}

Shape outputShape(int64_t batch, int64_t channels, const Window &window) {
  Shape shape{batch, channels};
  for (const Slide &slide : window)
    shape.push_back(slide.output);
  return shape;
}

Access underWindow(const Tensor &x, const Window &window, double padding,
                   ArrayRef<AffineExpr> outputs, ArrayRef<AffineExpr> taps) {
  Integers before{0, 0};
  Integers after{0, 0};
  SmallVector<AffineExpr> indices(outputs.take_front(2));
  for (auto [slide, output, tap] :
       llvm::zip_equal(window, outputs.drop_front(2), taps)) {
    int64_t reach = (slide.output - 1) * slide.stride + slide.span();
    before.push_back(slide.before);
    after.push_back(std::max<int64_t>(reach - slide.before - slide.input, 0));
    indices.push_back(output * slide.stride + tap * slide.dilation);
  }
  return {pad(x, before, after, padding), indices};
}

} // namespace mlir::tw
