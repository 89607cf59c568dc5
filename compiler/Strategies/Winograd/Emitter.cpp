// A task:
//
// 1. Transforms the inputs of its patches, into private memory.
// 2. For each panel of features, takes one matrix product at each point of the
//    transformed patch.
// 3. Transforms those back, and stores them through the kernel's epilogue.
// 4. Computes a patch tap by tap instead if it holds an outlier, and the whole
//    panel again if any output was not finite, since the transforms spread a
//    rounding error, an infinity or a NaN over its whole patch.

#include "compiler/Kernel/Launches.h"
#include "compiler/Strategies/Winograd/Patches.h"
#include "compiler/Strategies/Winograd/Winograd.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

namespace mlir::tw {
namespace {

/// Of f32. Planes of private arrays are this much further apart than they need
/// be, so that they fall in different cache sets.
constexpr int64_t lineElements = 16;

class WinogradEmitter : WinogradPatches {
public:
  WinogradEmitter(TermEmitter &terms, const Winograd &schedule,
                  const WinogradTasks &plan)
      : WinogradPatches(terms, plan, schedule.vectorWidth), schedule(schedule),
        plan(plan), inputPlane(plan.taskPatches * plan.channels + lineElements),
        productPlane(plan.taskPatches * plan.columns + lineElements),
        inputs(code.allocate(conv.sum->type, plan.points() * inputPlane)),
        products(code.allocate(conv.sum->type, plan.points() * productPlane)),
        witness(code.allocate(conv.sum->type, width)),
        outliers(code.allocate(code.builder.getI1Type(), plan.taskPatches)) {}

  /// Consecutive tasks share their weights.
  void run(const Index &task) {
    Index firstPatch = task.mod(plan.patchBlocks) * plan.taskPatches;
    Index firstPanel = task.floorDiv(plan.patchBlocks) * plan.taskPanels;
    code.forEach(plan.taskPatches, [&](const Index &patch) {
      stageInput(firstPatch + patch, patch);
    });
    code.forEach(plan.taskPanels, [&](const Index &step) {
      Index panel = firstPanel + step;
      code.forEach(plan.points(), [&](const Index &point) {
        code.forEach(plan.taskPatches / plan.rows,
                     [&](const Index &tile) { multiply(panel, point, tile); });
      });
      auto forEachPatch = [&](function_ref<void(const Index &)> body) {
        code.forEach(plan.taskPatches, [&](const Index &slot) {
          code.when(Bound{firstPatch + slot, plan.patches},
                    [&] { body(slot); });
        });
      };
      code.store(witness, lanes(width), number(0));
      forEachPatch([&](const Index &slot) {
        Value isPlain = arith::XOrIOp::create(
            code.builder, code.load(outliers, slot),
            code.constant(code.builder.getBoolAttr(true)));
        code.when(isPlain,
                  [&] { transformOutput(firstPatch + slot, slot, panel); });
      });
      Value total = sumOfLanes(code.load(witness, lanes(width)));
      Value isSpoilt = arith::CmpFOp::create(
          code.builder, arith::CmpFPredicate::UNE, total, total);
      forEachPatch([&](const Index &slot) {
        code.when(arith::OrIOp::create(code.builder, isSpoilt,
                                       code.load(outliers, slot)),
                  [&] { convolveDirectly(firstPatch + slot, panel); });
      });
    });
  }

private:
  Value sumOfLanes(Value vector, int64_t first = 0, int64_t stride = 1) {
    if (stride == width)
      return code.lane(vector, first);
    Value even = sumOfLanes(vector, first, 2 * stride);
    return arith::AddFOp::create(
        code.builder, even, sumOfLanes(vector, first + stride, 2 * stride));
  }

  void stageInput(const Index &patch, const Index &slot) {
    Point corner = cornerOf(patch);
    Values energies = code.inChunks(
        plan.channels / width, 1, Values(plan.energies(), number(0)),
        [&](const Index &vector, int64_t, Values sums) {
          corner[conv.channel] = vector * width + lanes(width);
          Values parts =
              transformInput(corner, [&](int64_t point, Value value) {
                code.store(inputs,
                           slot * plan.channels + corner[conv.channel] +
                               point * inputPlane,
                           value);
              });
          for (auto [sum, part] : llvm::zip_equal(sums, parts))
            sum = arith::AddFOp::create(code.builder, sum, part);
          return sums;
        });
    code.store(outliers, slot, holdsOutlier(corner, [&](int64_t which) {
                 return sumOfLanes(energies[which]);
               }));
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
        plan.channels, schedule.unroll, zeros,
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
    code.forEach(plan.columns / width, [&](const Index &vector) {
      Index column = vector * width + lanes(width);
      corner[conv.feature] = panel * plan.columns + column;
      Value total = storeOutputs(corner, [&](int64_t point) {
        return code.load(products,
                         slot * plan.columns + column + point * productPlane);
      });
      code.store(
          witness, lanes(width),
          code.multiplyAdd(total, number(0), code.load(witness, lanes(width))));
    });
  }

  void convolveDirectly(const Index &patch, const Index &panel) {
    Point corner = cornerOf(patch);
    Shape shape{plan.side, plan.side, plan.columns / width};
    code.forEach(productOf(shape), [&](const Index &step) {
      Indices place = delinearize(step, shape);
      Index column = place[2] * width + lanes(width);
      Point point = moved(corner, place[0], place[1]);
      point[conv.feature] = panel * plan.columns + column;
      storeDirectly(point, panel, column);
    });
  }

  const Winograd &schedule;
  const WinogradTasks &plan;
  /// The elements that one point of the transformed patches takes.
  int64_t inputPlane;
  int64_t productPlane;
  /// By point, patch and channel; and by point, patch and feature of a panel.
  Value inputs;
  Value products;
  /// One vector, which turns NaN when a panel's sum is not finite.
  Value witness;
  /// Whether each patch holds one.
  Value outliers;
};

} // namespace

PackedFormula Winograd::pack(const Formula &formula) const {
  return packForWinograd(formula, WinogradTasks(formula, *this));
}

void Winograd::emit(Launches &launches) const {
  WinogradTasks plan(launches.formula, *this);
  launches.addTasks(launches.output(), plan.patchBlocks * plan.panelBlocks,
                    [&](TermEmitter &terms, const Index &task) {
                      WinogradEmitter(terms, *this, plan).run(task);
                    });
}

} // namespace mlir::tw
