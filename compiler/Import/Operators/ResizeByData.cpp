// Resize for any scales, sizes and regions, whose coordinates the device works
// out in f32, as ONNX Runtime does.

#include "compiler/Import/Operators/Operators.h"
#include "compiler/Import/Operators/Resize.h"

namespace mlir::tw {
namespace {

using enum ElementType;

/// The change to one axis. Its tensors are F32 scalars.
struct DataStretch {
  int64_t axis = 0;
  Tensor input;
  Tensor output;
  Tensor scale;
  Tensor from;
  Tensor to;
};

Tensor entry(const Tensor &list, size_t position) {
  return promote(
      reshape(slice(reshape(list, list.elements()), 0, position, 1), {}), F32);
}

Tensor present(const Node &node, size_t position) {
  Tensor x = node.optionalInput(position);
  return x && !x.isEmpty() ? x : Tensor();
}

void keepAspect(MutableArrayRef<DataStretch> stretches, StringRef policy) {
  Tensor scale = stretches.front().scale;
  for (const DataStretch &s : stretches)
    scale = combine(policy == "not_larger" ? Combiner::Min : Combiner::Max,
                    scale, s.scale);
  for (DataStretch &s : stretches)
    std::tie(s.scale, s.output) =
        std::pair(scale, floor(scale * s.input + 0.5));
}

/// Leaves out the axes that are known to stay as they are.
SmallVector<DataStretch> readStretches(const Node &node,
                                       const ResizeAttributes &method) {
  Graph &graph = node.graph();
  Tensor x = node.input(0);
  Integers axes = node.integers("axes", x.axesFrom(0));
  Tensor scales = node.has("scales")
                      ? graph.reals({node.reals("scales").size()},
                                    node.reals("scales"), F32)
                      : present(node, node.opset() < 11 ? 1 : 2);
  Tensor sizes = present(node, 3);
  Tensor region = method.crops() ? present(node, 1) : Tensor();
  require(bool(scales) != bool(sizes) &&
              (scales ? scales : sizes).size() == std::ssize(axes),
          "expected either {0} scales or {0} sizes", axes.size());
  SmallVector<DataStretch> stretches;
  for (auto [position, axis] : llvm::enumerate(axes)) {
    DataStretch s{x.axis(axis), graph.number(F32, x.extent(axis))};
    s.scale =
        scales ? entry(scales, position) : entry(sizes, position) / s.input;
    s.output = scales ? floor(s.scale * s.input) : entry(sizes, position);
    s.from = region ? entry(region, position) : graph.scalar(F32, 0);
    s.to =
        region ? entry(region, position + axes.size()) : graph.scalar(F32, 1);
    bool isIdle = scales ? s.scale.isKnown() && soleReal(s.scale) == 1
                         : method.aspect == "stretch" &&
                               slice(sizes, 0, position, 1).knownExtents() ==
                                   Shape{x.extent(axis)};
    if (region || !isIdle)
      stretches.push_back(s);
  }
  if (sizes && method.aspect != "stretch")
    keepAspect(stretches, method.aspect);
  return stretches;
}

/// Where in the input each of the output's `positions` lies.
Tensor sourcesOf(const Tensor &positions, const DataStretch &s,
                 const ResizeAttributes &method) {
  Tensor last = s.input - 1;
  Tensor isSingle = equal(s.output, 1);
  if (method.coordinates == "asymmetric")
    return method.mode == "nearest" && method.picksInFloats(true)
               ? positions * (1 / s.scale)
               : positions / s.scale;
  if (method.coordinates == "tf_half_pixel_for_nn")
    return (positions + 0.5) / s.scale;
  if (method.coordinates == "align_corners")
    return where(isSingle, 0, positions * last / (s.output - 1));
  if (method.crops())
    return where(isSingle, (s.from + s.to) * last * 0.5,
                 s.from * last +
                     positions * (s.to - s.from) * last / (s.output - 1));
  Tensor centred = (positions + 0.5) / s.scale - 0.5;
  if (method.coordinates == "half_pixel_symmetric")
    return s.input * 0.5 * (1 - s.output / (s.scale * s.input)) + centred;
  return method.coordinates == "pytorch_half_pixel"
             ? where(isSingle, 0, centred)
             : centred;
}

Tensor pick(const Tensor &x, const DataStretch &s, const Tensor &sources) {
  return gather(x, cast(clamp(sources, 0, s.input - 1), I32), s.axis);
}

Tensor nearest(const Tensor &at, const DataStretch &s, StringRef rounding) {
  if (rounding == "legacy")
    return where(less(s.scale, 1), -floor(-at), floor(at));
  if (rounding.starts_with("round"))
    return rounding == "round_prefer_ceil" ? floor(at + 0.5) : -floor(0.5 - at);
  return rounding == "floor" ? floor(at) : -floor(-at);
}

Tensor interpolate(const Tensor &x, const Tensor &at, const DataStretch &s,
                   const ResizeAttributes &method) {
  Graph &graph = x.graph();
  Tensor density =
      method.antialias ? minimum(s.scale, 1) : graph.scalar(F32, 1);
  Extent reach = readCount(
      {cast(-floor((method.mode == "cubic" ? -2 : -1) / density), I32), 2});
  Tensor centres = unsqueeze(at, 1);
  Tensor sources =
      floor(centres) + promote(iota(graph, reach * 2) - reach + 1, F32);
  Tensor d = abs(sources - centres) * density;
  double a = method.cubic;
  Tensor weights =
      method.mode != "cubic"
          ? maximum(1 - d, 0)
          : where(lessEqual(d, 1), ((a + 2) * d - (a + 3)) * d * d + 1,
                  where(less(d, 2), a * (((d - 5) * d + 8) * d - 4), 0));
  if (method.excludeOutside)
    weights = where(isWithin(sources, s.input), weights, 0);
  Tensor total = sum(weights, 1);
  weights = promote(weights / where(equal(total, 0), 1, total), x.type());
  for (int64_t after = s.axis + 1; after < x.rank(); ++after)
    weights = unsqueeze(weights, 2);
  return squeeze(sum(where(equal(weights, 0), 0, pick(x, s, sources) * weights),
                     s.axis + 1),
                 s.axis + 1);
}

} // namespace

Tensor resizeByData(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0);
  ResizeAttributes method(node);
  SmallVector<DataStretch> stretches = readStretches(node, method);
  SmallVector<Count> counts;
  // An image that keeps its size is copied, unless it is cropped or bicubic.
  Tensor isCopied =
      graph.scalar(Bool, method.crops() || method.mode == "cubic" ? 0 : 1);
  for (const DataStretch &s : stretches) {
    double scale = s.scale.isKnown() ? soleReal(s.scale) : 1;
    counts.push_back(
        {cast(s.output, I64),
         int64_t(std::clamp(double(x.extent(s.axis).typical()) * scale, 1.0,
                            0x1p30))});
    isCopied = isCopied & equal(s.output, s.input);
  }

  bool rounds = method.mode != "nearest" && !isFloat(x.type());
  Tensor y = rounds ? convert(x, F32) : x;
  Tensor inside = graph.scalar(Bool, 1);
  for (auto [s, size] : llvm::zip_equal(stretches, readCounts(counts))) {
    Tensor positions = promote(iota(graph, size), F32);
    Tensor at = where(isCopied, positions, sourcesOf(positions, s, method));
    y = method.mode == "nearest" ? pick(y, s, nearest(at, s, method.rounding))
                                 : interpolate(y, at, s, method);
    inside = inside & alongAxis(lessEqual(0, at) & lessEqual(at, s.input - 1),
                                s.axis, x.rank());
  }
  if (method.crops())
    y = where(inside, y, node.real("extrapolation_value", 0));
  return rounds ? saturate(y, x.type()) : y;
}

} // namespace mlir::tw
