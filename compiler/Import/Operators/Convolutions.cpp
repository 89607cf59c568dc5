// Convolutions and transposed convolutions, in any number of dimensions.

#include "compiler/Import/Operators/Convolutions.h"

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Builder/Words.h"
#include "compiler/Import/Operators/IntegerProducts.h"
#include "compiler/Import/Operators/Operators.h"
#include "compiler/Import/Operators/Window.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

bool needChannels(const Tensor &x, const Extent &channels) {
  return x.graph().needEqual(x.extent(1), channels,
                             "it needs {1} channels, but has {0}");
}

/// The loops of a convolution: the output's, then an input channel's within its
/// group, then the taps'.
struct Loops {
  explicit Loops(const Tensor &x)
      : all(x.graph().loops(2 * x.rank() - 1)),
        outputs(ArrayRef(all).take_front(x.rank())), channel(all[x.rank()]),
        taps(ArrayRef(all).drop_front(x.rank() + 1)) {}

  /// The input channel, where each group has `inputs` and `features`.
  AffineExpr inputChannel(int64_t groups, int64_t inputs,
                          int64_t features) const {
    return groups == 1 ? channel
                       : outputs[1].floorDiv(features) * inputs + channel;
  }

  SmallVector<AffineExpr> all;
  SmallVector<AffineExpr> outputs;
  AffineExpr channel;
  SmallVector<AffineExpr> taps;
};

struct Convolution {
  Shape shape;
  Shape steps;
  Access image;
  Access filter;
  /// Whether a padded copy of the image costs less than testing for padding.
  bool wantsPaddedCopy = false;
};

/// Under a long window, too many tiles reach the padding for each to have code
/// of its own. The copy is cheap if each of its elements is used often.
bool wantsPaddedCopy(const Window &window, int64_t features) {
  constexpr int64_t longWindow = 32;
  constexpr int64_t manyUses = 1024;
  double uses = double(features);
  bool isLong = false;
  for (const Slide &slide : window) {
    Extent padding = slide.before + slide.after;
    if (!padding.atMost(slide.taps))
      return false;
    uses *= double(slide.taps) / double(slide.stride);
    isLong |= slide.taps >= longWindow && padding != 0;
  }
  return isLong && uses >= manyUses;
}

Convolution placeConvolution(const Node &node, const Tensor &x,
                             const Tensor &w) {
  Window window = placeWindow(node, x, tapsOf(node, w));
  int64_t groups = node.integer("group", 1);
  require(groups > 0 && w.dim(0) >= groups && w.dim(0) % groups == 0 &&
              needChannels(x, w.dim(1) * groups),
          "weights of {} in {} groups do not suit an input of {}",
          spell(w.shape()), groups, spell(x.shape()));

  Loops loops(x);
  Access image = underWindow(x, window, 0, loops.outputs, loops.taps);
  image.indices[1] = loops.inputChannel(groups, w.dim(1), w.dim(0) / groups);
  Access filter{w, {loops.outputs[1], loops.channel}};
  filter.indices.append(loops.taps);
  return {outputShape(x.extent(0), w.dim(0), window),
          Shape(llvm::drop_begin(w.shape())), image, filter,
          wantsPaddedCopy(window, w.dim(0) / groups)};
}

Tensor importConv(const Node &node) {
  if (Tensor y = convolveDequantized(node))
    return y;
  return addBias(convolve(node, node.input(0), node.input(1)),
                 node.optionalInput(2));
}

/// Here `before` and `after` crop the full output.
Window transposedWindow(const Node &node) {
  Window window = readWindow(node, node.input(0), tapsOf(node, node.input(1)));
  Integers extra = node.integers("output_padding", Integers(window.size()));
  Integers wanted = node.integers("output_shape", Integers());
  if (wanted.size() == window.size() + 2)
    wanted.erase(wanted.begin(), wanted.begin() + 2);
  require(extra.size() == window.size() &&
              (wanted.empty() || wanted.size() == window.size()),
          "expected {} values of output_padding and output_shape",
          window.size());
  std::string mode = autoPad(node);
  for (auto [dim, slide] : llvm::enumerate(window)) {
    Extent full = (slide.input - 1) * slide.stride + slide.span() +
                  elementCount(extra[dim]);
    slide.output = full - slide.before - slide.after;
    if (wanted.empty() && !mode.starts_with("SAME"))
      continue;
    slide.output =
        wanted.empty() ? slide.input * slide.stride : elementCount(wanted[dim]);
    int64_t total = std::max<int64_t>(fixedExtent(full - slide.output), 0);
    slide.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  return window;
}

/// Puts `dilation - 1` zeros after each element along `axis`.
Tensor spread(const Tensor &w, int64_t axis, int64_t dilation) {
  if (dilation == 1)
    return w;
  return joinAxes(padAxis(unsqueeze(w, axis + 1), axis + 1, 0, dilation - 1),
                  axis);
}

/// Makes `image` read padding where `tap` is none of the real ones, which lie
/// `dilation` apart among `count`. The weight there is zero, but its product
/// with an infinity would not be.
void skipMadeUpTaps(Access &image, AffineExpr tap, const Slide &slide,
                    int64_t count) {
  auto skipUnlessZero = [&](AffineExpr flag) {
    int64_t last = image.tensor.rank();
    image.tensor = padAxis(unsqueeze(image.tensor, last), last, 0, 1);
    image.indices.push_back(flag);
  };
  if (count > slide.span())
    skipUnlessZero((tap + (count - slide.span())).floorDiv(count));
  if (slide.dilation > 1)
    skipUnlessZero(
        (tap % slide.dilation + (slide.dilation - 1)).floorDiv(slide.dilation));
}

/// Of the taps, output o meets only those congruent to o + before modulo the
/// stride, so each output sums over a stride's share of them and no zeros are
/// put between the inputs. The taps are rotated to be indexed by o modulo the
/// stride, and the output is computed in whole strides and then cropped.
Tensor importConvTranspose(const Node &node) {
  Tensor x = node.input(0);
  Tensor w = node.input(1);
  Window window = transposedWindow(node);
  int64_t groups = node.integer("group", 1);
  require(groups > 0 && !w.isEmpty() && w.dim(0) % groups == 0 &&
              needChannels(x, w.dim(0)),
          "weights of {} in {} groups do not suit an input of {}",
          spell(w.shape()), groups, spell(x.shape()));

  Loops loops(x);
  AffineExpr channel = loops.inputChannel(groups, w.dim(0) / groups, w.dim(1));
  AffineExpr feature =
      groups == 1 ? loops.outputs[1] : loops.outputs[1] % w.dim(1);
  Access image{x, {loops.outputs[0], channel}};
  Access filter{w, {channel, feature}};
  Graph &graph = node.graph();
  Shape shape{x.extent(0), w.dim(1) * groups};
  Shape steps{w.dim(0) / groups};
  for (auto [dim, slide] : llvm::enumerate(window)) {
    int64_t axis = int64_t(dim) + 2;
    int64_t stride = slide.stride;
    int64_t taps = llvm::divideCeilSigned(slide.span(), stride);
    int64_t before = slide.before.fixed();
    graph.needAtMost(1, slide.input, "the dimension that it enlarges is empty");
    Extent strides = graph.facts.resolved(slide.output).ceilDiv(stride);
    shape.push_back(graph.asExtent(strides) * stride);
    steps.push_back(taps);

    Tensor dense = spread(filter.tensor, axis, slide.dilation);
    dense = padAxis(dense, axis, 0, taps * stride - dense.dim(axis));
    Access rotated{dense, node.graph().loops(w.rank())};
    AffineExpr &tap = rotated.indices[axis];
    if (before % stride != 0)
      tap = tap.floorDiv(stride) * stride + (tap + before) % stride;
    filter.tensor = view(rotated, dense.shape());
    filter.indices.push_back(loops.outputs[axis] % stride +
                             loops.taps[dim] * stride);

    Extent last = strides + (before + stride - 1) / stride - 1;
    image.tensor = padAxis(image.tensor, axis, taps - 1,
                           graph.facts.settled(last + 1 - slide.input));
    image.indices.push_back((loops.outputs[axis] + before).floorDiv(stride) -
                            loops.taps[dim] + (taps - 1));
  }
  for (auto [dim, slide] : llvm::enumerate(window))
    skipMadeUpTaps(image,
                   (loops.outputs[dim + 2] + slide.before.fixed()) %
                           slide.stride +
                       loops.taps[dim] * slide.stride,
                   slide, steps[dim + 1].fixed() * slide.stride);
  Tensor y = addBias(contract(Combiner::Sum, shape, steps, {image, filter}),
                     node.optionalInput(2));
  for (auto [dim, slide] : llvm::enumerate(window))
    y = sliceUnchecked(y, dim + 2, 0, graph.asExtent(slide.output));
  return y;
}

/// For sizes that a run decides: each column is added to where it came from.
Tensor scatterColumns(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0);
  Shape image = shapeIn(node.input(1));
  Shape taps = shapeIn(node.input(2), Shape(image.size(), 3));
  size_t rank = image.size();
  require(taps.size() == rank, "expected a block of {} dimensions", rank);
  Integers strides = readList(node, "strides", rank, 1);
  Integers dilations = readList(node, "dilations", rank, 1);
  Integers pads = readList(node, "pads", 2 * rank, 0);
  Tensor targets = graph.scalar(ElementType::I32, 0);
  for (auto [dim, side] : llvm::enumerate(image)) {
    Extent room =
        side + pads[dim] + pads[dim + rank] - (taps[dim] - 1) * dilations[dim];
    auto steps = [&](size_t axis, const Extent &count) {
      return alongAxis(promote(iota(graph, count), ElementType::I32), axis,
                       2 * rank);
    };
    Tensor place =
        steps(dim, taps[dim]) * dilations[dim] - pads[dim] +
        steps(rank + dim, graph.asExtent(room).ceilDiv(strides[dim])) *
            strides[dim];
    targets = where(lessEqual(0, targets) & isWithin(place, side),
                    targets * side + place, -1);
  }
  Shape shape{x.extent(0),
              graph.facts.settled(x.extent(1).floorDiv(productOf(taps)))};
  Tensor columns = reshape(x, {shape[0], shape[1], targets.elements()});
  Tensor zeros = broadcast(graph.scalar(x.type(), 0),
                           {shape[0], shape[1], productOf(image)});
  shape.append(image);
  return reshape(scatter(zeros, reshape(targets, {1, 1, targets.elements()}),
                         columns, 2, Combiner::Sum),
                 shape);
}

/// Each element of the image sums what each tap put there. The columns are
/// spread by the stride, so that a tap that missed the element reads a zero.
Tensor importCol2Im(const Node &node) {
  Tensor x = node.input(0);
  require(x.rank() == 3, "expected three dimensions, found {}",
          spell(x.shape()));
  if (!node.input(1).isKnown() || !node.input(2).isKnown())
    return scatterColumns(node);
  Integers taps = node.input(2).integers();
  Shape shape{x.extent(0), splitAxis(x, 1, elementCount(taps)).dim(2)};
  Shape parted = shape;
  shape.append(asShape(node.input(1).integers()));
  Window window = placeWindow(
      node, broadcast(node.graph().scalar(x.type(), 0), shape), taps);
  parted.append(asShape(taps));
  for (const Slide &slide : window)
    parted.push_back(slide.output);

  SmallVector<AffineExpr> loops = node.graph().loops(parted.size());
  Access columns{reshape(x, parted), loops};
  for (auto [dim, slide] : llvm::enumerate(window)) {
    size_t axis = shape.size() + dim;
    columns.tensor = padAxis(
        spread(columns.tensor, axis, slide.stride), axis, slide.span() - 1,
        Extent::max(slide.before + slide.input - slide.output * slide.stride,
                    0));
    columns.indices[dim + 2] = loops[axis];
    columns.indices[axis] = loops[dim + 2] + slide.before.fixed() -
                            loops[axis] * slide.dilation + (slide.span() - 1);
  }
  return contract(Combiner::Sum, shape, asShape(taps), columns);
}

Tensors importCausalConvWithState(const Node &node) {
  Tensor x = node.input(0);
  Tensor w = node.input(1);
  require(x.rank() == 3 && w.rank() == 3 && needChannels(x, w.dim(0)) &&
              w.dim(1) == 1 && w.dim(2) > 0,
          "weights of {} do not suit an input of {}", spell(w.shape()),
          spell(x.shape()));
  int64_t memory = w.dim(2) - 1;
  Tensor past = node.optionalInput(3);
  require(!past || past.dim(2) == memory, "expected a past_state of {} steps",
          memory);
  Tensor history = past ? concat({past, x}, 2) : padAxis(x, 2, memory, 0);
  SmallVector<AffineExpr> at = node.graph().loops(4);
  Tensor y = addBias(contract(Combiner::Sum, x.shape(), w.extent(2),
                              {{history, {at[0], at[1], at[2] + at[3]}},
                               {squeeze(w, 1), {at[1], at[3]}}}),
                     node.optionalInput(2));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none")
    y = y * sigmoid(y);
  return {y, slice(history, 2, x.extent(2), memory)};
}

} // namespace

Integers tapsOf(const Node &node, const Tensor &w) {
  require(w.rank() > 2, "expected weights of 3 or more dimensions, found {}",
          spell(w.shape()));
  Integers taps = fixedExtents(ArrayRef<Extent>(w.shape()).drop_front(2));
  require(node.integers("kernel_shape", taps) == taps,
          "kernel_shape does not match the weights {}", spell(w.shape()));
  return taps;
}

Tensor addBias(const Tensor &y, const Tensor &bias) {
  if (!bias)
    return y;
  require(y.graph().needEqual(bias.elements(), y.extent(1),
                              "it needs a bias of {1} values, but has {0}"),
          "expected a bias of {} values, found {}", y.extent(1),
          spell(bias.shape()));
  return y + alongAxis(bias, 1, y.rank());
}

Tensor convolve(const Node &node, const Tensor &x, const Tensor &w) {
  Convolution c = placeConvolution(node, x, w);
  if (c.wantsPaddedCopy &&
      c.image.tensor.value().getDefiningOp<tensor::PadOp>())
    materialized(c.image.tensor);
  return contract(Combiner::Sum, c.shape, c.steps, {c.image, c.filter});
}

Tensor convolveWords(const Node &node, const Tensor &x, const Tensor &w,
                     const Tensor &filler) {
  Convolution c = placeConvolution(node, x, w);
  if (filler && c.image.tensor.shape() != x.shape())
    c.image.tensor =
        placeConvolution(node, x ^ filler, w).image.tensor ^ filler;
  return contractWords(c.shape, c.steps, c.image, c.filter);
}

OperatorTable convolutionOperators() {
  return {
      {"CausalConvWithState", importCausalConvWithState},
      {"Col2Im", importCol2Im},
      {"Conv", importConv},
      {"ConvTranspose", importConvTranspose},
  };
}

} // namespace mlir::tw
