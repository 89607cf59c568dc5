// A patch of outputs is A' (sum over channels of (G w G') * (B' x B)) A, where
// * is elementwise. The weights' part is worked out at load. A task:
//
// 1. Transforms the inputs of its patches, into private memory.
// 2. For each panel of features, takes one matrix product at each point of the
//    transformed patch.
// 3. Transforms those back, and stores them through the kernel's epilogue.
// 4. If any was not finite, computes the panel again tap by tap, since the
//    transforms spread an infinity or a NaN over its whole patch.

#include "compiler/Kernel/WinogradEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>
#include <cmath>

namespace mlir::tw {
namespace {

/// Of f32. Planes of private arrays are this much further apart than they need
/// be, so that they fall in different cache sets.
constexpr int64_t lineElements = 16;

using Row = SmallVector<double>;
using Matrix = SmallVector<Row>;

/// Toom-Cook's matrices: evaluate at some points and infinity, multiply, and
/// interpolate.
struct Transforms {
  explicit Transforms(int64_t side) : output(side) {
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

  /// The coefficients of a polynomial, from the constant term up.
  static Row withRoots(const Row &roots) {
    Row coefficients{1};
    for (double root : roots) {
      coefficients.insert(coefficients.begin(), 0);
      for (size_t power = 0; power + 1 < coefficients.size(); ++power)
        coefficients[power] -= root * coefficients[power + 1];
    }
    return coefficients;
  }

  /// B', G and A'. A short row ends in zeros.
  Matrix input;
  Matrix weights;
  Matrix output;
  /// The inverse of G: each row of `taps`, times its scale.
  Matrix taps;
  Row tapScales;
};

class WinogradEmitter {
public:
  explicit WinogradEmitter(TermEmitter &terms)
      : terms(terms), code(terms.code), formula(terms.formula),
        schedule(terms.schedule), conv(*matchConvolution(formula)),
        plan(formula, conv, schedule), transforms(plan.side),
        width(schedule.vectorWidth),
        inputPlane(plan.taskPatches * plan.channels + lineElements),
        productPlane(plan.taskPatches * plan.columns + lineElements),
        inputs(code.allocate(conv.sum->type, plan.points() * inputPlane)),
        products(code.allocate(conv.sum->type, plan.points() * productPlane)),
        witness(code.allocate(conv.sum->type, width)) {}

  /// Consecutive tasks share their weights.
  void run(const Index &task) {
    Index firstPatch = task.mod(plan.patchBlocks) * plan.taskPatches;
    Index firstPanel = task.floorDiv(plan.patchBlocks) * plan.taskPanels;
    forEach(plan.taskPatches, [&](const Index &patch) {
      transformInput(firstPatch + patch, patch);
    });
    forEach(plan.taskPanels, [&](const Index &step) {
      Index panel = firstPanel + step;
      forEach(plan.points(), [&](const Index &point) {
        forEach(plan.taskPatches / plan.rows,
                [&](const Index &tile) { multiply(panel, point, tile); });
      });
      auto forEachPatch = [&](function_ref<void(const Index &)> body) {
        forEach(plan.taskPatches, [&](const Index &slot) {
          code.when(Bound{firstPatch + slot, plan.patches},
                    [&] { body(slot); });
        });
      };
      code.store(witness, lanes(width), number(0));
      forEachPatch([&](const Index &slot) {
        transformOutput(firstPatch + slot, slot, panel);
      });
      auto repair = [&] {
        forEachPatch([&](const Index &slot) {
          convolveDirectly(firstPatch + slot, panel);
        });
        return Values();
      };
      code.branch(holdsNaN(code.load(witness, lanes(width))), repair, nullptr);
    });
  }

private:
  void forEach(int64_t count, function_ref<void(const Index &)> body) {
    code.inChunks(count, 1, {},
                  [&](const Index &step, int64_t, const Values &) {
                    body(step);
                    return Values();
                  });
  }

  Value number(double value) {
    return code.widen(code.constant(code.builder.getF32FloatAttr(float(value))),
                      width);
  }

  /// For a vector of zeros and NaNs.
  Value holdsNaN(Value vector) {
    Value sum = code.lane(vector, 0);
    for (int64_t lane = 1; lane < width; ++lane)
      sum = arith::AddFOp::create(code.builder, sum, code.lane(vector, lane));
    return arith::CmpFOp::create(code.builder, arith::CmpFPredicate::UNE, sum,
                                 sum);
  }

  /// The point of a patch's first output. Patches past the last repeat it.
  Point cornerOf(const Index &patch) {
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

  Point moved(Point point, const Index &down, const Index &across) const {
    point[conv.spatial[0]] = point[conv.spatial[0]] + down;
    point[conv.spatial[1]] = point[conv.spatial[1]] + across;
    return point;
  }

  /// That each spatial loop is less than `margin` past its end.
  SmallVector<Bound> withinImage(int64_t margin) const {
    SmallVector<Bound> bounds;
    for (unsigned loop : conv.spatial)
      bounds.push_back({formula.loop(loop), formula.extents[loop] + margin});
    return bounds;
  }

  /// The sum of coefficient i times value i.
  Value combine(const Row &coefficients, ArrayRef<Value> values) {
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
  void transform(const Matrix &matrix,
                 function_ref<Value(int64_t, int64_t)> element,
                 function_ref<void(int64_t, int64_t, Value)> take) {
    SmallVector<Values> columns(matrix.size());
    for (int64_t y : llvm::seq(plan.span)) {
      Values row = llvm::map_to_vector(
          llvm::seq(plan.span), [&](int64_t x) { return element(y, x); });
      for (auto [column, coefficients] : llvm::zip_equal(columns, matrix))
        column.push_back(combine(coefficients, row));
    }
    for (auto [x, column] : llvm::enumerate(columns))
      for (auto [y, coefficients] : llvm::enumerate(matrix))
        take(y, x, combine(coefficients, column));
  }

  /// The image at a point whose taps are zero, or else padding.
  Value pixel(const Point &point, int64_t laneCount) {
    SmallVector<Bound> bounds = withinImage(2);
    llvm::append_range(bounds, conv.sum->bounds);
    return terms.guarded(
        bounds, point, laneCount,
        [&](const Point &at) { return terms.value(conv.image, at); },
        [&](const Point &) { return code.constant(conv.sum->constant); });
  }

  void transformInput(const Index &patch, const Index &slot) {
    Point corner = cornerOf(patch);
    forEach(plan.channels / width, [&](const Index &vector) {
      corner[conv.channel] = vector * width + lanes(width);
      auto read = [&](int64_t y, int64_t x) {
        return code.widen(pixel(moved(corner, y, x), width), width);
      };
      transform(transforms.input, read, [&](int64_t y, int64_t x, Value value) {
        code.store(inputs,
                   slot * plan.channels + corner[conv.channel] +
                       (y * plan.span + x) * inputPlane,
                   value);
      });
    });
  }

  /// Each register tile of patches fetches its share of the weights for the
  /// next point but one.
  void prefetch(const Index &weights, const Index &tile, const Index &channel,
                int64_t steps) {
    int64_t panel = plan.channels * plan.columns;
    auto shares =
        int64_t(std::bit_floor(uint64_t(plan.taskPatches / plan.rows)));
    Index first = weights + 2 * panel + tile * (panel / shares) +
                  (channel * plan.columns).floorDiv(shares);
    for (int64_t offset = 0; offset * shares < steps * plan.columns;
         offset += lineElements)
      code.prefetch(code.argument(conv.weights->input), first + offset);
  }

  void multiply(const Index &panel, const Index &point, const Index &tile) {
    int64_t vectors = plan.columns / width;
    Index left = point * inputPlane + tile * (plan.rows * plan.channels);
    Index right =
        (panel * plan.points() + point) * (plan.channels * plan.columns);
    Values zeros(plan.rows * vectors,
                 code.widen(code.constant(conv.sum->constant), width));
    Values sums = code.inChunks(
        plan.channels, schedule.tile[conv.channel], zeros,
        [&](const Index &first, int64_t steps, Values partial) {
          if (schedule.prefetch)
            prefetch(right, tile, first, steps);
          for (int64_t step : llvm::seq(steps))
            for (int64_t row : llvm::seq(plan.rows)) {
              Value x = code.load(inputs,
                                  left + first + (row * plan.channels + step));
              for (int64_t vector : llvm::seq(vectors)) {
                Value w = code.load(code.argument(conv.weights->input),
                                    right + (first + step) * plan.columns +
                                        lanes(width) + vector * width);
                partial[row * vectors + vector] =
                    code.multiplyAdd(x, w, partial[row * vectors + vector]);
              }
            }
          return partial;
        });
    for (auto [at, sum] : llvm::enumerate(sums))
      code.store(products,
                 point * productPlane + tile * (plan.rows * plan.columns) +
                     lanes(width) + int64_t(at) * width,
                 sum);
  }

  void transformOutput(const Index &patch, const Index &slot,
                       const Index &panel) {
    Point corner = cornerOf(patch);
    forEach(plan.columns / width, [&](const Index &vector) {
      Index column = vector * width + lanes(width);
      corner[conv.feature] = panel * plan.columns + column;
      auto read = [&](int64_t y, int64_t x) {
        return code.load(products, slot * plan.columns + column +
                                       (y * plan.span + x) * productPlane);
      };
      Value total;
      transform(
          transforms.output, read, [&](int64_t y, int64_t x, Value value) {
            total = total ? arith::AddFOp::create(code.builder, total, value)
                          : value;
            storeInside(moved(corner, y, x), [&] { return value; });
          });
      code.store(
          witness, lanes(width),
          code.multiplyAdd(total, number(0), code.load(witness, lanes(width))));
    });
  }

  void storeInside(const Point &point, function_ref<Value()> sum) {
    auto inside = llvm::map_to_vector(withinImage(0), [&](const Bound &bound) {
      return bound.substitute(point);
    });
    code.when(inside, [&] {
      code.terms.insert({conv.sum, coordinatesFor(conv.sum, point)}, sum());
      terms.storeResult(point);
    });
  }

  /// `sum` plus one channel's nine products. The taps are recovered from the
  /// transformed weights, of which `weights` is the position of the first.
  Value addTaps(Value sum, const Point &point, const Index &weights) {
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

  void convolveDirectly(const Index &patch, const Index &panel) {
    Point corner = cornerOf(patch);
    std::array<int64_t, 3> shape{plan.side, plan.side, plan.columns / width};
    forEach(ShapedType::getNumElements(shape), [&](const Index &step) {
      Indices place = delinearize(step, shape);
      Index column = place[2] * width + lanes(width);
      Point point = moved(corner, place[0], place[1]);
      point[conv.feature] = panel * plan.columns + column;
      auto addChannel = [&](const Index &channel, int64_t, const Values &sum) {
        Point at = point;
        at[conv.channel] = channel;
        Index row = panel * (plan.points() * plan.channels) + channel;
        return Values{addTaps(sum.front(), at, row * plan.columns + column)};
      };
      storeInside(point, [&] {
        return code.inChunks(plan.channels, 1, {number(0)}, addChannel).front();
      });
    });
  }

  TermEmitter &terms;
  CodeBuilder &code;
  const Formula &formula;
  const Schedule &schedule;
  Convolution conv;
  WinogradPlan plan;
  Transforms transforms;
  int64_t width;
  /// The elements that one point of the transformed patches takes.
  int64_t inputPlane;
  int64_t productPlane;
  /// By point, patch and channel; and by point, patch and feature of a panel.
  Value inputs;
  Value products;
  /// One vector, which turns NaN when a panel's sum is not finite.
  Value witness;
};

} // namespace

PackedFormula packForWinograd(const Formula &formula,
                              const Schedule &schedule) {
  Convolution conv = *matchConvolution(formula);
  WinogradPlan plan(formula, conv, schedule);
  const Index &index = conv.weights->index;
  SmallVector<int64_t> taps;
  for (int64_t tap : llvm::seq(9))
    taps.push_back(tap / 3 * *index.stride(conv.taps[0]) +
                   tap % 3 * *index.stride(conv.taps[1]));
  Matrix g = Transforms(plan.side).weights;
  SmallVector<float> mix;
  for (int64_t point : llvm::seq(plan.points()))
    for (int64_t tap : llvm::seq(9))
      mix.push_back(
          float(g[point / plan.span][tap / 3] * g[point % plan.span][tap % 3]));

  int64_t features = formula.extents[conv.feature];
  int64_t stride = *index.stride(conv.feature);
  MLIRContext *context = conv.sum->type.getContext();
  PackedFormula packed{formula.rewritten([](Formula &, Term &) {}),
                       SmallVector<PackingAttr>(formula.inputs.size())};
  packed.formula.inputs[conv.weights->input].elements =
      plan.points() * plan.channels * features;
  packed.packings[conv.weights->input] = PackingAttr::get(
      context, index.constant(),
      {features / plan.columns, plan.channels, plan.columns},
      {stride * plan.columns, *index.stride(conv.channel), stride},
      DenseI64ArrayAttr::get(context, taps),
      DenseF32ArrayAttr::get(context, mix));
  return packed;
}

int64_t winogradTasks(const Formula &formula, const Schedule &schedule) {
  WinogradPlan plan(formula, *matchConvolution(formula), schedule);
  return plan.patchBlocks * plan.panelBlocks;
}

void emitWinograd(TermEmitter &terms, const Index &task) {
  WinogradEmitter(terms).run(task);
}

} // namespace mlir::tw
