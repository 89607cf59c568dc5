// Operators that read images at coordinates that are data.

#include "compiler/Import/Operators/Convolutions.h"
#include "compiler/Import/Operators/Operators.h"
#include "compiler/Import/Operators/Window.h"

namespace mlir::tw {
namespace {

/// One of the elements along an axis that a sample is made of. The position is
/// a whole float, and outside the image its element is zero.
struct Tap {
  Tensor position;
  Tensor weight;
};
using Taps = SmallVector<Tap, 4>;

/// The terms of a sample grow as a power of the number of axes.
void requireImage(const Tensor &x) {
  require(x.rank() >= 3 && x.rank() <= 5,
          "expected a batch, channels and 1 to 3 more dimensions, found {}",
          spell(x.shape()));
}

Taps linearTaps(const Tensor &coordinate) {
  Tensor low = floor(coordinate);
  Tensor fraction = coordinate - low;
  return {{low, 1 - fraction}, {low + 1, fraction}};
}

Taps cubicTaps(const Tensor &coordinate) {
  constexpr double a = -0.75;
  auto inner = [](const Tensor &d) {
    return ((a + 2) * d - (a + 3)) * d * d + 1;
  };
  auto outer = [](const Tensor &d) { return a * (((d - 5) * d + 8) * d - 4); };
  Tensor low = floor(coordinate);
  Tensor fraction = coordinate - low;
  return {{low - 1, outer(1 + fraction)},
          {low, inner(fraction)},
          {low + 1, inner(1 - fraction)},
          {low + 2, outer(2 - fraction)}};
}

/// Combines the weighted elements of `x` at every choice of one tap for each of
/// its last axes. `leading` indexes the axes before those.
Tensor sample(const Tensor &x, ArrayRef<Extent> shape,
              SmallVector<Subscript> leading, ArrayRef<Taps> axes,
              Combiner combiner = Combiner::Sum) {
  if (axes.empty())
    return lookUp(x, shape, leading);
  Extent extent = x.extent(std::ssize(leading));
  leading.emplace_back();
  Tensor result;
  for (const Tap &tap : axes.front()) {
    Tensor inside = isWithin(tap.position, extent);
    leading.back() = convert(where(inside, tap.position, 0), ElementType::I32);
    Tensor term = where(
        inside,
        sample(x, shape, leading, axes.drop_front(), combiner) * tap.weight, 0);
    result = result ? combine(combiner, result, term) : term;
  }
  return result;
}

/// The taps of a coordinate that runs from -1 to 1 over `extent` elements.
Taps gridTaps(const Node &node, const Tensor &normalized,
              const Extent &extent) {
  std::string mode = node.choice(
      "mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  std::string padding =
      node.choice("padding_mode", {"zeros", "border", "reflection"});
  bool aligned = node.flag("align_corners");
  double edge = aligned ? 0 : -0.5;
  Extent length = aligned ? extent - 1 : extent;
  Tensor span = node.graph().number(normalized.type(), length);
  // Reflections repeat, and far out a pixel's position has no digits left.
  Tensor near = padding == "reflection" ? where(less(abs(normalized), 4),
                                                normalized, normalized % 4)
                                        : normalized;
  Tensor at = aligned ? (near + 1) * (span / 2) : ((near + 1) * span - 1) * 0.5;
  // Each tap is clamped by itself, and out here they all are.
  if (padding == "border")
    at = clamp(at, -2, extent + 1);
  Taps taps = mode == "nearest"
                  ? Taps{{roundToEven(at), node.graph().scalar(at.type(), 1)}}
              : mode.ends_with("cubic") ? cubicTaps(at)
                                        : linearTaps(at);
  for (Tap &tap : taps) {
    if (padding == "reflection")
      tap.position = where(
          less(0, span),
          edge + span - abs(abs(tap.position - edge) % (2 * span) - span), 0);
    else if (padding != "zeros")
      tap.position = clamp(tap.position, 0, extent - 1);
  }
  return taps;
}

/// A grid lists each point's coordinates from the image's last axis to its
/// first.
Tensor importGridSample(const Node &node) {
  Tensor x = node.input(0);
  Tensor grid = node.input(1);
  requireImage(x);
  int64_t last = x.rank() - 1;
  require(grid.rank() == x.rank() &&
              node.graph().needEqual(grid.extent(0), x.extent(0),
                                     "it has batches of {0} and {1}") &&
              grid.dim(last) == x.rank() - 2,
          "a grid of {} does not suit an input of {}", spell(grid.shape()),
          spell(x.shape()));
  ElementType type =
      x.type() == ElementType::F64 || grid.type() == ElementType::F64
          ? ElementType::F64
          : ElementType::F32;
  Shape shape(llvm::drop_end(grid.shape()));
  shape.insert(shape.begin() + 1, 1);
  SmallVector<Taps> axes;
  for (int64_t axis : x.axesFrom(2))
    axes.push_back(gridTaps(
        node, promote(reshape(slice(grid, last, last - axis, 1), shape), type),
        x.extent(axis)));
  shape[1] = x.extent(1);
  return promote(sample(promote(x, type), shape, {0, 1}, axes), x.type());
}

Tensor importAffineGrid(const Node &node) {
  Tensor theta = node.input(0);
  Shape size = shapeIn(node.input(1));
  int64_t rank = std::ssize(size) - 2;
  require(rank > 0 &&
              node.graph().needEqual(theta.shape(), {size[0], rank, rank + 1}),
          "matrices of {} do not suit a size of {}", spell(theta.shape()),
          spell(size));
  Shape shape(rank + 2, 1);
  shape.front() = size[0];
  shape.back() = rank;
  auto column = [&](int64_t which) {
    return reshape(slice(theta, 2, which, 1), shape);
  };
  Tensor grid = column(rank);
  for (int64_t axis : llvm::seq<int64_t>(1, rank + 1)) {
    Extent extent = size[axis + 1];
    Tensor at = positionsAlong(grid, axis, extent, theta.type());
    Tensor normalized = node.flag("align_corners")
                            ? at * 2 / Extent::max(extent - 1, 1) - 1
                            : (at * 2 + 1) / extent - 1;
    grid = grid + normalized * column(rank - axis);
  }
  return grid;
}

/// Samples the element under each tap, and multiplies those by the weights.
Tensor importDeformConv(const Node &node) {
  Tensor x = node.input(0);
  Tensor w = node.input(1);
  requireImage(x);
  Integers taps = tapsOf(node, w);
  Window window = placeWindow(node, x, taps);
  Shape output = outputShape(x.extent(0), w.dim(0), window);
  int64_t rank = std::ssize(window);
  Tensor image = splitAxis(x, 1, node.integer("offset_group", 1));
  // Batch, offset group, channel, the taps' axes, coordinate, the output's
  // axes.
  Shape shape{x.extent(0), image.dim(1), 1};
  shape.append(asShape(taps));
  shape.push_back(rank);
  shape.append(output.begin() + 2, output.end());
  Tensor offsets = reshape(node.input(2), shape);
  SmallVector<Taps> axes;
  for (auto [dim, slide] : llvm::enumerate(window)) {
    Tensor regular = positionsAlong(offsets, 3 + dim) * slide.dilation +
                     positionsAlong(offsets, 4 + rank + dim) * slide.stride -
                     slide.before;
    axes.push_back(linearTaps(slice(offsets, 3 + rank, dim, 1) +
                              promote(regular, x.type())));
  }
  shape[3 + rank] = 1;
  Tensor mask = node.optionalInput(4);
  Operand gain = mask ? Operand(reshape(mask, shape)) : 1;
  shape[2] = image.dim(2);
  Tensor columns = sample(image, shape, {0, 1, 2}, axes) * gain;

  Tensor filters = splitAxis(w, 0, node.integer("group", 1));
  int64_t depth = w.dim(1) * elementCount(taps);
  Tensor y =
      matmul(reshape(filters, {filters.dim(0), filters.dim(1), depth}),
             reshape(columns, {x.extent(0), filters.dim(0), depth,
                               productOf(ArrayRef(output).drop_front(2))}));
  return addBias(reshape(y, output), node.optionalInput(3));
}

/// One side of each of the `boxes` (x1, y1, x2, y2), as a tensor of `rank`.
Tensor boxSide(const Node &node, const Tensor &boxes, int64_t side,
               int64_t rank) {
  return alongAxis(slice(boxes, 1, side, 1), 0, rank) *
         node.real("spatial_scale", 1);
}

void requireBoxes(const Node &node, int64_t width) {
  Tensor boxes = node.input(1);
  require(node.input(0).rank() == 4 && boxes.rank() == 2 &&
              boxes.dim(1) == width,
          "expected images of four dimensions and rows of {} values, found {} "
          "and {}",
          width, spell(node.input(0).shape()), spell(boxes.shape()));
}

/// Before opset 16 coordinates are not shifted by half a pixel.
Tensor importRoiAlign(const Node &node) {
  requireBoxes(node, 4);
  Tensor x = node.input(0);
  Tensor boxes = node.input(1);
  Graph &graph = node.graph();
  int64_t ratio = node.integer("sampling_ratio", 0);
  bool shifts =
      node.opset() >= 16 &&
      node.choice("coordinate_transformation_mode",
                  {"half_pixel", "output_half_pixel"}) == "half_pixel";
  Shape shape{boxes.extent(0), x.extent(1), node.integer("output_height", 1),
              node.integer("output_width", 1)};
  // Without a ratio, a bin has a sample for each pixel. All boxes take as many
  // steps as the largest, and leave out those past their own.
  Tensors starts, sizes, counts;
  SmallVector<Count> most;
  for (int64_t axis : {2, 3}) {
    starts.push_back(boxSide(node, boxes, 3 - axis, 6));
    Tensor length = boxSide(node, boxes, 5 - axis, 6) - starts.back();
    sizes.push_back((shifts ? length : maximum(length, 1)) / shape[axis]);
    counts.push_back(ratio > 0 ? graph.scalar(x.type(), ratio)
                               : maximum(-floor(-sizes.back()), 0));
    Tensor largest = max(counts.back(), counts.back().axesFrom(0));
    most.push_back({cast(clamp(largest, 0, 0x1p32), ElementType::I64), 2});
  }
  shape.append(readCounts(most));

  SmallVector<Taps> axes;
  Tensor exists = graph.scalar(ElementType::Bool, 1);
  for (int64_t side : {0, 1}) {
    int64_t axis = side + 2;
    Tensor steps =
        positionsAlong(starts[side], axis + 2, shape[axis + 2], x.type());
    Tensor bins = positionsAlong(starts[side], axis, shape[axis], x.type()) +
                  (steps + 0.5) / counts[side];
    Tensor at = starts[side] - (shifts ? 0.5 : 0) + bins * sizes[side];
    exists = exists & less(steps, counts[side]);
    // Within a pixel of the image, a sample takes the nearest edge.
    Tensor isNear = lessEqual(-1, at) & lessEqual(at, x.extent(axis));
    axes.push_back(
        linearTaps(where(isNear, clamp(at, 0, x.extent(axis) - 1), -2)));
  }
  Combiner combiner = node.choice("mode", {"avg", "max"}) == "avg"
                          ? Combiner::Sum
                          : Combiner::Max;
  Tensor images = reshape(checkedWithin(node.input(2), 0, x.extent(0) - 1),
                          {boxes.extent(0), 1, 1, 1, 1, 1});
  Tensor samples = sample(x, shape, {images, 1}, axes, combiner);
  Tensor count = counts[0] * counts[1];
  Tensor y =
      reduce(combiner,
             ratio > 0 ? samples : where(exists, samples, identityOf(combiner)),
             {4, 5});
  return squeeze(
      where(equal(count, 0), 0, combiner == Combiner::Sum ? y / count : y),
      {4, 5});
}

/// A bin's size is data, so each takes the largest of a masked row or column.
Tensor importMaxRoiPool(const Node &node) {
  requireBoxes(node, 5);
  Tensor boxes = node.input(1);
  Integers bins = node.integers("pooled_shape");
  require(bins.size() == 2, "expected a pooled_shape of two values, found {}",
          bins.size());
  auto corner = [&](int64_t side) {
    Tensor at = boxSide(node, boxes, side, 5);
    return where(less(at, 0), -floor(0.5 - at), floor(at + 0.5));
  };
  Tensor images = cast(squeeze(slice(boxes, 1, 0, 1), 1), ElementType::I32);
  Tensor y = gather(node.input(0),
                    checkedWithin(images, 0, node.input(0).extent(0) - 1), 0);
  for (int64_t axis : {2, 3}) {
    y = unsqueeze(y, axis);
    Tensor start = corner(4 - axis);
    Tensor size = maximum(corner(6 - axis) - start + 1, 1) / bins[axis - 2];
    Tensor bin = positionsAlong(y, axis, bins[axis - 2], y.type());
    Tensor at = positionsAlong(y, axis + 1, {}, y.type()) - start;
    Tensor inside =
        lessEqual(floor(bin * size), at) & less(at, (bin + 1) * size);
    y = squeeze(max(where(inside, y, -infinity), axis + 1), axis + 1);
  }
  return where(equal(y, -infinity), 0, y);
}

} // namespace

OperatorTable samplingOperators() {
  return {
      {"AffineGrid", importAffineGrid}, {"DeformConv", importDeformConv},
      {"GridSample", importGridSample}, {"MaxRoiPool", importMaxRoiPool},
      {"RoiAlign", importRoiAlign},
  };
}

} // namespace mlir::tw
