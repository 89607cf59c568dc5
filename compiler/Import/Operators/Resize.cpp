// Resize and Upsample. Each axis is resampled in turn, by tables of sources and
// weights that are worked out here.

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

/// The attributes, with the meaning that opsets before 11 have without them.
struct Method {
  explicit Method(const Node &node)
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
        excludeOutside(node.flag("exclude_outside")) {}

  bool crops() const { return coordinates == "tf_crop_and_resize"; }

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
    // PyTorch exports this mode, and picks by a product of two f32.
    if (coordinates == "asymmetric" &&
        (rounding == "floor" || (rounding == "legacy" && s.scale >= 1)))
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

  std::string mode;
  std::string coordinates;
  std::string rounding;
  double cubic;
  bool antialias;
  bool excludeOutside;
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
    return gather(x, x.graph().integers(count, sources), axis);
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
        alongAxis(x.graph().reals(s.output, by, x.type()), s.axis, x.rank());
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
  Tensor mask = y.graph().integers(s.output, inside, ElementType::Bool);
  return where(alongAxis(mask, s.axis, y.rank()), y, value);
}

/// An empty input counts as absent.
Reals optionalReals(const Node &node, size_t position) {
  Tensor given = node.optionalInput(position);
  return given && given.size() > 0 ? given.reals() : Reals();
}

/// The simplest fraction that rounds to the f32 `scale`, as 1/3 or 0.8, which
/// is what its author meant. Its continued fraction gives the candidates.
double asMeant(double scale) {
  constexpr double maxDenominator = 1000;
  std::array<double, 2> numerators{0, 1};
  std::array<double, 2> denominators{1, 0};
  double rest = scale;
  while (std::isfinite(rest)) {
    for (auto *pair : {&numerators, &denominators})
      *pair = {(*pair)[1], (*pair)[0] + std::floor(rest) * (*pair)[1]};
    if (denominators[1] > maxDenominator)
      break;
    if (double fraction = numerators[1] / denominators[1];
        float(fraction) == scale)
      return fraction;
    rest = 1 / (rest - std::floor(rest));
  }
  return scale;
}

void setOutput(Stretch &s, double scale, double output) {
  require(scale > 0 && output <= maxTensorElements,
          "cannot scale a dimension of {} by {}", s.input, scale);
  s.scale = scale;
  s.output = int64_t(output);
}

void fitSizes(const Node &node, MutableArrayRef<Stretch> stretches,
              const Reals &sizes) {
  Reals scales;
  for (auto [s, size] : llvm::zip_equal(stretches, sizes)) {
    setOutput(s, size / s.input, size);
    scales.push_back(s.scale);
  }
  std::string policy = node.choice("keep_aspect_ratio_policy",
                                   {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch")
    return;
  double scale = policy == "not_larger" ? std::ranges::min(scales)
                                        : std::ranges::max(scales);
  for (Stretch &s : stretches)
    setOutput(s, scale, std::floor(scale * s.input + 0.5));
}

SmallVector<Stretch> readStretches(const Node &node, const Method &method) {
  Tensor x = node.input(0);
  SmallVector<Stretch> stretches;
  for (int64_t axis : node.integers("axes", x.axesFrom(0)))
    stretches.push_back({x.axis(axis), x.dim(axis)});
  size_t count = stretches.size();
  Reals scales =
      node.reals("scales", optionalReals(node, node.opset() < 11 ? 1 : 2));
  Reals sizes = optionalReals(node, 3);
  require(std::max(scales.size(), sizes.size()) == count &&
              scales.empty() != sizes.empty(),
          "expected either {0} scales or {0} sizes", count);
  if (Reals region = method.crops() ? optionalReals(node, 1) : Reals();
      !region.empty()) {
    require(region.size() == 2 * count, "expected {} values of roi", 2 * count);
    for (auto [position, s] : llvm::enumerate(stretches))
      std::tie(s.from, s.to) =
          std::pair(region[position], region[position + count]);
  }
  if (scales.empty())
    fitSizes(node, stretches, sizes);
  // The product is rounded to f32, in which 0.7 times 10 is 7. No framework
  // exports the symmetric mode, so its scale is as ONNX Runtime reads it.
  bool isLiteral = method.coordinates == "half_pixel_symmetric";
  for (auto [s, scale] : llvm::zip(stretches, scales))
    setOutput(s, isLiteral ? scale : asMeant(scale),
              std::floor(float(scale * s.input)));
  return stretches;
}

Tensor importResize(const Node &node) {
  Tensor x = node.input(0);
  require(x.size() > 0, "cannot resize the empty shape {}", spell(x.shape()));
  Method method(node);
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

OperatorTable resizeOperators() {
  return {{"Resize", importResize}, {"Upsample", importResize}};
}

} // namespace mlir::tw
