// Derives the transforms, and applies them to weights, inputs and products.

#include "compiler/Strategies/Winograd/Patches.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace mlir::tw {
namespace {

using Row = WinogradTransforms::Row;
using Matrix = WinogradTransforms::Matrix;

/// The most that a patch's sum of squares may be, over that of a quiet pixel.
/// Errors then stay below about 1e-5 of the quiet pixel's own contribution.
constexpr float maxContrast = 0x1p14;

/// The coefficients of a polynomial, from the constant term up.
Row withRoots(const Row &roots) {
  Row coefficients{1};
  for (double root : roots) {
    coefficients.insert(coefficients.begin(), 0);
    for (size_t power = 0; power + 1 < coefficients.size(); ++power)
      coefficients[power] -= root * coefficients[power + 1];
  }
  return coefficients;
}

} // namespace

WinogradTransforms::WinogradTransforms(int64_t side) : output(side) {
  // Points near one keep the matrices small, and so the rounding errors.
  Row points = side == 2 ? Row{0, 1, -1} : Row{0, 0.625, -0.625, 1.5, -1.5};
  for (double point : points) {
    Row others = points;
    llvm::erase(others, point);
    input.push_back(withRoots(others));
    double scale = 1;
    for (double other : others)
      scale /= point - other;
    weights.push_back({scale, scale * point, scale * point * point});
    for (auto [power, row] : llvm::enumerate(output))
      row.push_back(std::pow(point, power));
  }
  input.push_back(withRoots(points));
  weights.push_back({0, 0, 1});
  output.back().push_back(1);

  // The second and third points differ only in sign.
  taps = {{1}, {0, 1, -1}, Row(weights.size())};
  taps.back().back() = 1;
  tapScales = {1 / weights[0][0], 0.5 / weights[1][1], 1};
}

Value WinogradPatches::number(double value) {
  return code.widen(code.constant(code.builder.getF32FloatAttr(float(value))),
                    width);
}

Point WinogradPatches::cornerOf(const Index &patch) {
  Value clamped = code.builder.createOrFold<arith::MinSIOp>(
      code.emit(patch), code.emit(plan.patches - 1));
  Indices place = delinearize(code.bind(clamped, plan.patches), plan.grid);
  Point corner(formula.loopCount());
  for (auto [loop, index, extent] :
       llvm::zip_equal(llvm::concat<const unsigned>(conv.batch, conv.spatial),
                       place, plan.grid))
    corner[loop] = code.bind(code.emit(index), extent) *
                   (llvm::is_contained(conv.spatial, loop) ? plan.side : 1);
  return corner;
}

Point WinogradPatches::moved(Point point, const Index &down,
                             const Index &across) const {
  point[conv.spatial[0]] = point[conv.spatial[0]] + down;
  point[conv.spatial[1]] = point[conv.spatial[1]] + across;
  return point;
}

/// That each spatial loop is less than `margin` past its end.
SmallVector<Bound> WinogradPatches::withinImage(int64_t margin) const {
  SmallVector<Bound> bounds;
  for (unsigned loop : conv.spatial)
    bounds.push_back({formula.loop(loop), formula.extents[loop] + margin});
  return bounds;
}

/// The sum of coefficient i times value i.
Value WinogradPatches::combine(const Row &coefficients,
                               ArrayRef<Value> values) {
  size_t unit = llvm::find(coefficients, 1.0) - coefficients.begin();
  Value sum = unit < coefficients.size() ? values[unit] : Value();
  for (auto [at, coefficient] : llvm::enumerate(coefficients)) {
    if (at == unit || coefficient == 0)
      continue;
    Value factor = number(coefficient);
    sum = sum ? code.multiplyAdd(values[at], factor, sum)
              : arith::MulFOp::create(code.builder, values[at], factor);
  }
  return sum;
}

/// Gives `take` each element of M X M', where X is a square of span x span.
void WinogradPatches::transform(
    const Matrix &matrix, function_ref<Value(int64_t, int64_t)> element,
    function_ref<void(int64_t, int64_t, Value)> take) {
  SmallVector<Values> columns(matrix.size());
  for (int64_t y : llvm::seq(plan.span)) {
    Values row = llvm::map_to_vector(llvm::seq(plan.span),
                                     [&](int64_t x) { return element(y, x); });
    for (auto [column, coefficients] : llvm::zip_equal(columns, matrix))
      column.push_back(combine(coefficients, row));
  }
  for (auto [x, column] : llvm::enumerate(columns))
    for (auto [y, coefficients] : llvm::enumerate(matrix))
      take(y, x, combine(coefficients, column));
}

/// The image at a point whose taps are zero, or else padding.
Value WinogradPatches::pixel(const Point &point, int64_t laneCount) {
  SmallVector<Bound> bounds = withinImage(2);
  // The padding's own tests mostly cover these, and open ones are never
  // decided.
  llvm::erase_if(bounds, [&](const Bound &outer) {
    return !outer.isFixed() &&
           llvm::any_of(conv.sum->bounds, [&](const Bound &padding) {
             Index rest = padding.index - outer.index;
             return llvm::none_of(
                        conv.spatial,
                        [&](unsigned loop) { return rest.uses(loop); }) &&
                    (padding.limit - rest.range().low).atMost(outer.limit);
           });
  });
  llvm::append_range(bounds, conv.sum->bounds);
  return terms.guarded(
      bounds, point, laneCount,
      [&](const Point &at) { return terms.value(conv.image, at); },
      [&](const Point &) { return code.constant(conv.sum->constant); });
}

void WinogradPatches::storeInside(const Point &point,
                                  function_ref<Value()> sum) {
  auto inside = llvm::map_to_vector(withinImage(0), [&](const Bound &bound) {
    return bound.substitute(point);
  });
  code.when(inside, [&] {
    terms.define(conv.sum, point, sum());
    terms.storeResult(point);
  });
}

/// `sum` plus one channel's nine products. The taps are recovered from the
/// transformed weights, of which `weights` is the position of the first.
Value WinogradPatches::addTaps(Value sum, const Point &point,
                               const Index &weights) {
  auto read = [&](int64_t y, int64_t x) {
    return code.load(code.argument(conv.weights->input),
                     weights +
                         (y * plan.span + x) * plan.channels * plan.columns);
  };
  transform(transforms.taps, read, [&](int64_t y, int64_t x, Value scaled) {
    Value tap = arith::MulFOp::create(
        code.builder, scaled,
        number(transforms.tapScales[y] * transforms.tapScales[x]));
    sum = code.multiplyAdd(pixel(moved(point, y, x), 1), tap, sum);
  });
  return sum;
}

/// Every window of the patch holds the middle pixel of an output in an even row
/// and column. So those few pixels, the probes, stand for all the windows.
Values
WinogradPatches::transformInput(const Point &corner,
                                function_ref<void(int64_t, Value)> take) {
  Values energies{number(0)};
  Value row;
  auto read = [&](int64_t y, int64_t x) {
    Value value = code.widen(pixel(moved(corner, y, x), width), width);
    row = code.multiplyAdd(value, value, x == 0 ? number(0) : row);
    if (x + 1 == plan.span)
      energies[0] = arith::AddFOp::create(code.builder, energies[0], row);
    if (y % 2 == 1 && x % 2 == 1 && std::max(y, x) < plan.side)
      energies.push_back(arith::MulFOp::create(code.builder, value, value));
    return value;
  };
  transform(transforms.input, read, [&](int64_t y, int64_t x, Value value) {
    take(y * plan.span + x, value);
  });
  return energies;
}

Value WinogradPatches::holdsOutlier(const Point &corner,
                                    function_ref<Value(int64_t)> energy) {
  ImplicitLocOpBuilder &b = code.builder;
  // A sum that has overflowed is then always too large.
  Value quiet = code.constant(b.getF32FloatAttr(0x1p100));
  for (int64_t probe : llvm::seq(plan.energies() - 1)) {
    Point output = moved(corner, probe / 2 * 2, probe % 2 * 2);
    quiet = terms.guarded(
        withinImage(0), output, 1,
        [&](const Point &) -> Value {
          return arith::MinimumFOp::create(b, quiet, energy(probe + 1));
        },
        [&](const Point &) { return quiet; });
  }
  return arith::CmpFOp::create(
      b, arith::CmpFPredicate::OGT, energy(0),
      arith::MulFOp::create(b, quiet,
                            code.constant(b.getF32FloatAttr(maxContrast))));
}

Value WinogradPatches::storeOutputs(const Point &corner,
                                    function_ref<Value(int64_t)> product) {
  auto read = [&](int64_t y, int64_t x) { return product(y * plan.span + x); };
  Value total;
  transform(transforms.output, read, [&](int64_t y, int64_t x, Value value) {
    total = total ? arith::AddFOp::create(code.builder, total, value) : value;
    storeInside(moved(corner, y, x), [&] { return value; });
  });
  return total;
}

void WinogradPatches::storeDirectly(const Point &point, const Index &panel,
                                    const Index &column) {
  auto addChannel = [&](const Index &channel, int64_t, const Values &sum) {
    Point at = point;
    at[conv.channel] = channel;
    Index row = panel * (plan.points() * plan.channels) + channel;
    return Values{addTaps(sum.front(), at, row * plan.columns + column)};
  };
  storeInside(point, [&] {
    return code.inChunks(plan.channels, 1, {number(0)}, addChannel).front();
  });
}

PackedFormula packForWinograd(const Formula &formula,
                              const WinogradPlan &plan) {
  const Convolution &conv = plan.conv;
  const Index &index = conv.weights->index;
  SmallVector<int64_t> taps;
  for (int64_t tap : llvm::seq(9))
    taps.push_back(tap / 3 * index.stride(conv.taps[0])->fixed() +
                   tap % 3 * index.stride(conv.taps[1])->fixed());
  Matrix g = WinogradTransforms(plan.side).weights;
  SmallVector<float> mix;
  for (int64_t point : llvm::seq(plan.points()))
    for (int64_t tap : llvm::seq(9))
      mix.push_back(
          float(g[point / plan.span][tap / 3] * g[point % plan.span][tap % 3]));

  int64_t stride = index.stride(conv.feature)->fixed();
  MLIRContext *context = conv.sum->type.getContext();
  PackedFormula packed{formula.rewritten([](Formula &, Term &) {}),
                       Nest::plain(formula),
                       SmallVector<PackingAttr>(formula.inputs.size())};
  packed.formula.inputs[conv.weights->input].elementType = conv.sum->type;
  packed.formula.inputs[conv.weights->input].elements =
      plan.points() * plan.channels * plan.features;
  packed.packings[conv.weights->input] = PackingAttr::get(
      context, index.constant().fixed(),
      {plan.features / plan.columns, plan.channels, plan.columns},
      {stride * plan.columns, index.stride(conv.channel)->fixed(), stride},
      DenseI64ArrayAttr::get(context, taps),
      DenseF32ArrayAttr::get(context, mix));
  return packed;
}

} // namespace mlir::tw
