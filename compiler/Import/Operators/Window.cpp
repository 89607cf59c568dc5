// Output sizes and padding of sliding windows, as ONNX specifies them.

#include "compiler/Import/Operators/Window.h"

#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

void padToSameSize(Slide &slide, bool extraAfter, Facts &facts) {
  slide.output = facts.settled(slide.input.ceilDiv(slide.stride));
  Extent total = facts.settled((slide.output - 1) * slide.stride +
                               slide.span() - slide.input);
  slide.before = extraAfter ? total.floorDiv(2) : total.ceilDiv(2);
  slide.after = extraAfter ? total.ceilDiv(2) : total.floorDiv(2);
}

void countOutputs(Slide &slide, Graph &graph) {
  Extent end = graph.facts.resolved(slide.before + slide.input);
  Extent room = end + slide.after - slide.span();
  if (slide.roundsUp)
    room += slide.stride - 1;
  // A window may not start in the padding at the end.
  if (slide.roundsUp && end.atMost(room))
    room = Extent::max(end - 1, room - slide.stride);
  Extent least = graph.facts.resolved(slide.input - room);
  require(graph.needAtMost(
              least, slide.input,
              "its window needs a dimension of at least {0}, but has {1}"),
          "a window of {} does not fit a dimension of {} with its padding",
          slide.span(), slide.input);
  slide.output = graph.facts.settled(room.floorDiv(slide.stride) + 1);
}

/// How far past the input's end the windows read. Where that varies, this is
/// the most.
Extent overhang(const Slide &slide, Facts &facts) {
  Extent reach = (slide.output - 1) * slide.stride + slide.span();
  Extent past = facts.resolved(reach - slide.before - slide.input);
  if (past.isFixed())
    return facts.settled(past);
  return slide.after.isFixed()
             ? slide.after + (slide.roundsUp ? slide.stride - 1 : 0)
             : slide.span() / 2;
}

} // namespace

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
    window.push_back({x.extent(dim + 2), taps[dim], strides[dim],
                      dilations[dim], pads[dim], pads[dim + rank]});
  return window;
}

Window placeWindow(const Node &node, const Tensor &x, ArrayRef<int64_t> taps) {
  Window window = readWindow(node, x, taps);
  std::string mode = autoPad(node);
  for (Slide &slide : window) {
    slide.roundsUp = mode == "NOTSET" && node.flag("ceil_mode");
    if (mode.starts_with("SAME"))
      padToSameSize(slide, mode == "SAME_UPPER", node.graph().facts);
    else
      countOutputs(slide, node.graph());
  }
  return window;
}

Shape outputShape(const Extent &batch, const Extent &channels,
                  const Window &window) {
  Shape shape{batch, channels};
  for (const Slide &slide : window)
    shape.push_back(slide.output);
  return shape;
}

Access underWindow(const Tensor &x, const Window &window, double padding,
                   ArrayRef<AffineExpr> outputs, ArrayRef<AffineExpr> taps) {
  Shape before{0, 0};
  Shape after{0, 0};
  SmallVector<AffineExpr> indices(outputs.take_front(2));
  for (auto [slide, output, tap] :
       llvm::zip_equal(window, outputs.drop_front(2), taps)) {
    before.push_back(slide.before);
    after.push_back(overhang(slide, x.graph().facts));
    indices.push_back(output * slide.stride + tap * slide.dilation);
  }
  return {pad(x, before, after, padding), indices};
}

} // namespace mlir::tw
