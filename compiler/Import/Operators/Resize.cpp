// Resize and Upsample. Each axis is resampled in turn, by tables of sources and
// weights that are worked out here.

#include "compiler/Import/Operators/Resize.h"

#include "compiler/Import/Operators/Operators.h"

#include <cmath>

namespace mlir::tw {
namespace {

/// Each is an operation of its own.
constexpr int64_t maxTaps = 4096;

/// The change to one axis.
struct Stretch {
  int64_t axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  double scale = 1;
  /// The part of the input that tf_crop_and_resize takes, as fractions.
  double from = 0;
  double to = 1;
};

struct Method : ResizeAttributes {
  using ResizeAttributes::ResizeAttributes;

  /// Where in the input the output's element `position` lies. A scale such as
  /// 18/14 is rounded, which must not move a source off a pixel's edge.
  double source(const Stretch &s, double position) const {
    double rough = roughSource(s, position);
    double edge = std::round(2 * rough) / 2;
    return std::abs(rough - edge) <= 1e-14 * s.input ? edge : rough;
  }

  double roughSource(const Stretch &s, double position) const {
    double last = s.input - 1;
    if (coordinates == "asymmetric")
      return position / s.scale;
    if (coordinates == "tf_half_pixel_for_nn")
      return (position + 0.5) / s.scale;
    if (coordinates == "align_corners")
      return s.output == 1 ? 0 : position * last / (s.output - 1);
    if (crops())
      return s.output == 1 ? (s.from + s.to) * last / 2
                           : s.from * last + position * (s.to - s.from) * last /
                                                 (s.output - 1);
    if (coordinates == "pytorch_half_pixel" && s.output == 1)
      return 0;
    double shift = coordinates == "half_pixel_symmetric"
                       ? s.input / 2.0 * (1 - s.output / (s.scale * s.input))
                       : 0;
    return shift + (position + 0.5) / s.scale - 0.5;
  }

  /// The element that the output's element `position` copies.
  double nearest(const Stretch &s, double position) const {
    if (picksInFloats(s.scale >= 1))
      return std::floor(float(position) * float(1 / s.scale));
    double source = this->source(s, position);
    if (rounding == "round_prefer_floor")
      return std::ceil(source - 0.5);
    if (rounding == "round_prefer_ceil")
      return std::floor(source + 0.5);
    return rounding == "floor" ? std::floor(source) : std::ceil(source);
  }

  /// The weight of an element at `distance` from the source.
  double weight(double distance) const {
    double d = std::abs(distance);
    if (mode != "cubic")
      return std::max(1 - d, 0.0);
    if (d <= 1)
      return ((cubic + 2) * d - (cubic + 3)) * d * d + 1;
    return d < 2 ? cubic * (((d - 5) * d + 8) * d - 4) : 0;
  }
};

int64_t clampedSource(const Stretch &s, double source) {
  return source >= 0 ? int64_t(std::min<double>(source, s.input - 1)) : 0;
}

/// Repeating each element equally often is a view, which needs no table.
Tensor pick(const Tensor &x, int64_t axis, const Integers &sources) {
  int64_t count = std::ssize(sources);
  int64_t repeats = count / x.dim(axis);
  if (repeats == 0 || llvm::any_of(llvm::seq(count), [&](int64_t position) {
        return sources[position] != position / repeats;
      }))
    return gather(x, x.graph().integers({count}, sources), axis);
  return slice(repeat(x, axis, repeats), axis, 0, count);
}

Tensor pickNearest(const Tensor &x, const Stretch &s, const Method &method) {
  Integers sources;
  for (int64_t position : llvm::seq(tableSize(s.output)))
    sources.push_back(clampedSource(s, method.nearest(s, position)));
  return pick(x, s.axis, sources);
}

Tensor interpolate(const Tensor &x, const Stretch &s, const Method &method) {
  double density = method.antialias ? std::min(s.scale, 1.0) : 1;
  double radius = std::ceil((method.mode == "cubic" ? 2 : 1) / density);
  require(2 * radius <= maxTaps,
          "antialiasing would weigh more than the limit of {} inputs for each "
          "output; resize in two steps",
          maxTaps);
  auto reach = int64_t(radius);
  tableSize({2 * reach, s.output});
  SmallVector<Integers> sources(2 * reach, Integers(s.output));
  SmallVector<Reals> weights(2 * reach, Reals(s.output));
  for (int64_t position : llvm::seq(s.output)) {
    double centre = method.source(s, position);
    double total = 0;
    for (int64_t tap : llvm::seq(2 * reach)) {
      double source = std::floor(centre) - reach + 1 + tap;
      sources[tap][position] = clampedSource(s, source);
      if (!method.excludeOutside || sources[tap][position] == source)
        total += weights[tap][position] =
            method.weight((source - centre) * density);
    }
    for (Reals &tapWeights : weights)
      tapWeights[position] /= total == 0 ? 1 : total;
  }
  Tensor y;
  for (auto [from, by] : llvm::zip_equal(sources, weights)) {
    Tensor term =
        pick(x, s.axis, from) *
        alongAxis(x.graph().reals({s.output}, by, x.type()), s.axis, x.rank());
    y = y ? y + term : term;
  }
  return y;
}

Tensor fillOutside(const Tensor &y, const Stretch &s, const Method &method,
                   double value) {
  Integers inside;
  for (int64_t position : llvm::seq(s.output)) {
    double source = method.source(s, position);
    inside.push_back(source >= 0 && source <= s.input - 1);
  }
  Tensor mask = y.graph().integers({s.output}, inside, ElementType::Bool);
  return where(alongAxis(mask, s.axis, y.rank()), y, value);
}

/// An empty input counts as absent.
Reals optionalReals(const Node &node, size_t position) {
  Tensor given = node.optionalInput(position);
  return given && !given.isEmpty() ? given.reals() : Reals();
}

void setOutput(Stretch &s, double scale, double output) {
  require(scale > 0 && output <= maxTensorElements,
          "cannot scale a dimension of {} by {}", s.input, scale);
  s.scale = scale;
  s.output = int64_t(output);
}

void fitSizes(StringRef policy, MutableArrayRef<Stretch> stretches,
              ArrayRef<int64_t> sizes) {
  Reals scales;
  for (auto [s, size] : llvm::zip_equal(stretches, sizes)) {
    setOutput(s, double(size) / s.input, size);
    scales.push_back(s.scale);
  }
  if (policy == "stretch")
    return;
  double scale = policy == "not_larger" ? std::ranges::min(scales)
                                        : std::ranges::max(scales);
  for (Stretch &s : stretches)
    setOutput(s, scale, std::floor(scale * s.input + 0.5));
}

SmallVector<Stretch> readStretches(const Node &node, const Method &method) {
  Tensor x = node.input(0);
  Integers axes = node.integers("axes", x.axesFrom(0));
  size_t count = axes.size();
  Reals scales = resizeScales(node);
  Shape sizes = resizeSizes(node);
  require(std::max(scales.size(), sizes.size()) == count &&
              scales.empty() != sizes.empty(),
          "expected either {0} scales or {0} sizes", count);
  // An open extent that stays as it is counts as one element.
  SmallVector<Stretch> stretches;
  for (auto [position, axis] : llvm::enumerate(axes)) {
    bool isIdle = !x.extent(axis).isFixed() && !method.crops() &&
                  method.aspect == "stretch";
    stretches.push_back({x.axis(axis), isIdle ? 1 : x.dim(axis)});
    if (isIdle && !sizes.empty())
      sizes[position] = 1;
  }
  if (Reals region = method.crops() ? optionalReals(node, 1) : Reals();
      !region.empty()) {
    require(region.size() == 2 * count, "expected {} values of roi", 2 * count);
    for (auto [position, s] : llvm::enumerate(stretches))
      std::tie(s.from, s.to) =
          std::pair(region[position], region[position + count]);
  }
  if (scales.empty())
    fitSizes(method.aspect, stretches, fixedExtents(sizes));
  // The product is rounded to f32, in which 0.7 times 10 is 7. No framework
  // exports the symmetric mode, so its scale is as ONNX Runtime reads it.
  bool isLiteral = method.coordinates == "half_pixel_symmetric";
  for (auto [s, scale] : llvm::zip(stretches, scales)) {
    auto [up, down] = asMeant(scale);
    setOutput(s, isLiteral ? scale : up / down,
              std::floor(float(scale * s.input)));
  }
  return stretches;
}

Tensor importResize(const Node &node) {
  Tensor x = node.input(0);
  require(!x.isEmpty(), "cannot resize the empty shape {}", spell(x.shape()));
  Method method(node);
  auto isKnown = [&](size_t position) {
    return !node.optionalInput(position) || node.input(position).isKnown();
  };
  if (!isKnown(node.opset() < 11 ? 1 : 2) || (method.crops() && !isKnown(1)))
    return resizeByData(node);
  if (resizesOpenExtents(node)) {
    std::optional<Tensor> exact = resizeOpenExtents(node);
    return exact ? *exact : resizeByData(node);
  }
  SmallVector<Stretch> stretches = readStretches(node, method);
  // PyTorch and ONNX Runtime copy an image whose scales are too near 1 to show,
  // unless it is bicubic. When they antialias, they copy each such axis.
  auto keepsSize = [&](const Stretch &s) {
    return !method.crops() && s.output == s.input;
  };
  if (method.mode != "cubic" && llvm::all_of(stretches, keepsSize))
    return x;
  llvm::erase_if(stretches, [&](const Stretch &s) {
    return (s.scale == 1 && s.from == 0 && s.to == 1) ||
           (method.antialias && keepsSize(s));
  });
  bool picks = method.mode == "nearest";
  bool rounds = !picks && !isFloat(x.type());
  Tensor y = rounds ? convert(x, ElementType::F32) : x;
  for (const Stretch &s : stretches)
    y = picks ? pickNearest(y, s, method) : interpolate(y, s, method);
  if (method.crops())
    for (const Stretch &s : stretches)
      y = fillOutside(y, s, method, node.real("extrapolation_value", 0));
  return rounds ? saturate(y, x.type()) : y;
}

} // namespace

ResizeAttributes::ResizeAttributes(const Node &node)
    : mode(node.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
      coordinates(node.opset() < 11
                      ? "asymmetric"
                      : node.choice("coordinate_transformation_mode",
                                    {"half_pixel", "half_pixel_symmetric",
                                     "pytorch_half_pixel", "align_corners",
                                     "asymmetric", "tf_half_pixel_for_nn",
                                     "tf_crop_and_resize"})),
      rounding(node.opset() < 11
                   ? "legacy"
                   : node.choice("nearest_mode",
                                 {"round_prefer_floor", "round_prefer_ceil",
                                  "floor", "ceil"})),
      cubic(node.real("cubic_coeff_a", -0.75)),
      antialias(node.flag("antialias")),
      excludeOutside(node.flag("exclude_outside")),
      aspect(node.choice("keep_aspect_ratio_policy",
                         {"stretch", "not_larger", "not_smaller"})) {}

Reals resizeScales(const Node &node) {
  return node.reals("scales", optionalReals(node, node.opset() < 11 ? 1 : 2));
}

Shape resizeSizes(const Node &node) {
  Tensor sizes = node.optionalInput(3);
  return sizes && !sizes.isEmpty() ? shapeIn(sizes, node.input(0).shape())
                                   : Shape();
}

OperatorTable resizeOperators() {
  return {{"Resize", importResize}, {"Upsample", importResize}};
}

} // namespace mlir::tw
