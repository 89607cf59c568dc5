// Resize where an extent is open. A kernel works out each axis's table of
// sources, in exact fractions.

#include "compiler/Import/Operators/Operators.h"
#include "compiler/Import/Operators/Resize.h"

#include <cmath>

namespace mlir::tw {
namespace {

using enum ElementType;

/// The change to one axis, whose scale is `up` over `down`.
struct Change {
  int64_t axis = 0;
  Extent input;
  Extent output;
  Extent up;
  Extent down;

  bool isNone() const { return up == down; }
};

/// If not, its product with a length falls short of some whole numbers in f32.
bool isSimple(double scale) {
  auto [up, down] = asMeant(scale);
  return up == std::floor(up) && scale * down >= up * (1 - 0x1p-25);
}

Change scaledBy(double scale, int64_t axis, const Tensor &x) {
  Extent input = x.extent(axis);
  require(scale > 0 && scale <= maxTensorElements,
          "cannot scale a dimension of {} by {}", input, scale);
  auto [up, down] = asMeant(scale);

  return {
      axis, input,
      x.graph().facts.settled((input * int64_t(up)).floorDiv(int64_t(down))),
      int64_t(up), int64_t(down)};
}

Change sizedTo(const Extent &size, int64_t axis, const Tensor &x) {
  Graph &graph = x.graph();
  Extent input = x.extent(axis);
  Extent output = graph.facts.equal(size, input) ? input : graph.asExtent(size);
  if (std::optional<Extent> times = output.exactDiv(input);
      times && times->isFixed())
    return {axis, input, output, *times, 1};
  return {axis, input, output, output, input};
}

SmallVector<Change> readChanges(const Node &node) {
  Tensor x = node.input(0);
  Integers axes = node.integers("axes", x.axesFrom(0));
  Reals scales = resizeScales(node);
  Shape sizes = resizeSizes(node);
  require(std::max(scales.size(), sizes.size()) == axes.size() &&
              scales.empty() != sizes.empty(),
          "expected either {0} scales or {0} sizes", axes.size());
  SmallVector<Change> changes;
  for (auto [position, axis] : llvm::enumerate(axes))
    changes.push_back(sizes.empty()
                          ? scaledBy(scales[position], x.axis(axis), x)
                          : sizedTo(sizes[position], x.axis(axis), x));
  llvm::erase_if(changes, std::mem_fn(&Change::isNone));
  return changes;
}

/// Tables are materialized, to keep their divisions out of the kernel that
/// reads by them.
class Resampler {
public:
  /// Where `differs` is zero, the image is copied.
  Resampler(const Tensor &x, const Change &change,
            const ResizeAttributes &method, const Extent &differs)
      : x(x), change(change), method(method), differs(differs),
        positions(iota(x.graph(), change.output)) {}

  Tensor nearest() const {
    if (repeatsElements())
      return repeat(x, change.axis, change.up.fixed());

    if (method.picksInFloats(change.down.atMost(change.up)))
      return pick(unlessCopied(
          convert(floor(convert(positions, F32) * inverseScale()), I64), 1));
    auto [source, unit] = sources();
    if (method.rounding.starts_with("round"))
      return pick(
          (source * 2 +
           (method.rounding == "round_prefer_floor" ? unit - 1 : unit)) /
          (unit * 2));
    return pick((method.rounding == "floor" ? source : source + (unit - 1)) /
                unit);
  }

  Tensor interpolated() const {
    auto [source, unit] = sources();
    // No source lies a whole element before the first.
    Tensor low = (source + unit) / unit - 1;
    Tensor fraction =
        materialized(promote(source - low * unit, x.type()) / unit);
    int64_t reach = method.mode == "cubic" ? 2 : 1;
    Tensor y;
    for (int64_t tap : llvm::seq(1 - reach, reach + 1)) {
      Tensor d = tap > 0 ? tap - fraction : fraction - tap;
      double a = method.cubic;
      Tensor weight = reach == 1 ? 1 - d
                      : tap == 0 || tap == 1
                          ? ((a + 2) * d - (a + 3)) * d * d + 1
                          : a * (((d - 5) * d + 8) * d - 4);
      Tensor term = pick(low + tap) * alongAxis(weight, change.axis, x.rank());
      y = y ? y + term : term;
    }
    return y;
  }

private:
  bool repeatsElements() const {
    if (change.down != 1 || !change.up.isFixed() || change.up == 0)
      return false;
    // A factor whose inverse f32 rounds down may lag an element behind.
    double times = change.up.fixed();
    if (method.picksInFloats(true))
      return float(1 / times) * times >= 1 - 0x1p-25;
    return method.rounding.starts_with("round")
               ? StringRef(method.coordinates).ends_with("half_pixel")
               : method.rounding == "floor" &&
                     method.coordinates == "tf_half_pixel_for_nn";
  }

  Tensor inverseScale() const {
    Graph &graph = x.graph();
    Tensor inverse = graph.number(F32, change.down) / change.up;
    inverse.value().getDefiningOp()->walk([&](arith::DivFOp op) {
      op->setAttr(exactAttrName, graph.builder.getUnitAttr());
    });
    return inverse;
  }

  Tensor unlessCopied(const Tensor &source, const Extent &unit) const {
    if (differs == 1)
      return source;
    return where(equal(x.graph().number(I32, differs), 0), positions * unit,
                 source);
  }

  /// Where in the input each output lies, in parts of which an element has the
  /// second.
  std::pair<Tensor, Extent> sources() const {
    Facts &facts = x.graph().facts;
    Extent up = facts.max(change.up, 1);
    Extent unit = up * 2;
    Tensor source = (positions * 2 + 1) * change.down;
    if (method.coordinates == "align_corners") {
      unit = facts.max(change.output - 1, 1);
      source = positions * (change.input - 1);
    } else if (method.coordinates == "asymmetric") {
      source = source - change.down;
    } else if (method.coordinates != "tf_half_pixel_for_nn") {
      source = source - up;
    }
    if (method.coordinates == "pytorch_half_pixel")
      source = source * facts.min(facts.settled(change.output - 1), 1);
    return {unlessCopied(source, unit), unit};
  }

  Tensor pick(const Tensor &sources) const {
    return gather(
        x, materialized(convert(clamp(sources, 0, change.input - 1), I32)),
        change.axis);
  }

  Tensor x;
  const Change &change;
  const ResizeAttributes &method;
  Extent differs;
  Tensor positions;
};

/// PyTorch and ONNX Runtime copy an image whose scales are too near 1 to show,
/// unless it is bicubic. This is 0 for such an image, and 1 for others.
Extent differsIn(ArrayRef<Change> changes, Facts &facts) {
  Extent growth = 0;
  for (const Change &change : changes) {
    if (!change.up.isFixed() || !change.down.isFixed() ||
        change.up.atMost(change.down) || (change.down * 2).atMost(change.up))
      return 1;
    growth += change.output - change.input;
  }
  return facts.min(facts.settled(growth), 1);
}

} // namespace

bool resizesOpenExtents(const Node &node) {
  Tensor x = node.input(0);
  Shape sizes = resizeSizes(node);
  Reals scales = resizeScales(node);
  for (auto [position, axis] :
       llvm::enumerate(node.integers("axes", x.axesFrom(0)))) {
    Extent input = x.extent(axis);
    if (position < sizes.size()
            ? !isFixed({input, sizes[position]}) && sizes[position] != input
            : position < scales.size() && scales[position] != 1 &&
                  !input.isFixed())
      return true;
  }
  return false;
}

std::optional<Tensor> resizeOpenExtents(const Node &node) {
  Tensor x = node.input(0);
  ResizeAttributes method(node);
  bool hasSizes = !resizeSizes(node).empty();
  if (method.crops() || method.coordinates == "half_pixel_symmetric" ||
      method.antialias || (method.excludeOutside && method.mode == "cubic") ||
      (hasSizes &&
       (method.aspect != "stretch" || method.rounding == "legacy")) ||
      !llvm::all_of(resizeScales(node), isSimple))
    return std::nullopt;
  SmallVector<Change> changes = readChanges(node);
  Extent differs =
      method.mode == "cubic" ? 1 : differsIn(changes, node.graph().facts);
  bool picks = method.mode == "nearest";
  bool rounds = !picks && !isFloat(x.type());
  Tensor y = rounds ? convert(x, F32) : x;
  for (const Change &change : changes) {
    Resampler resampler(y, change, method, differs);
    y = picks ? resampler.nearest() : resampler.interpolated();
  }
  return rounds ? saturate(y, x.type()) : y;
}

} // namespace mlir::tw
