// For each slice of the sum, a task:
//
// 1. Copies each staged factor into panels that its tiles read in order.
// 2. Takes the slice's steps in each register tile, from zero.
// 3. Adds the sums so far, which wait in the output between slices. The last
//    slice stores through the kernel's epilogue.

#include "compiler/Strategies/Direct/ProductEmitter.h"

#include "compiler/Kernel/ReductionEmitter.h"
#include "compiler/Strategies/Direct/Staging.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace mlir::tw {
namespace {

class ProductEmitter {
public:
  ProductEmitter(TermEmitter &terms, TaskTiles &tiles)
      : terms(terms), tiles(tiles), code(terms.code), formula(terms.formula),
        schedule(tiles.schedule),
        product(*matchProduct(formula, schedule.vectorLoop)), sum(*product.sum),
        sliced(schedule.outermostStep()), nest(schedule.nested(sum.freeLoops)),
        plans(planStages(formula, schedule)) {
    for (const StagePlan &plan : plans)
      buffers.push_back(code.allocate(plan.factor->type, plan.elements()));
  }

  void run() {
    int64_t extent = formula.extents[sliced].fixed();
    code.inChunks(extent, schedule.slice != 0 ? schedule.slice : extent, {},
                  [&](const Index &first, int64_t count, const Values &) {
                    slice = {first, count};
                    enter(0);
                    return Values();
                  });
  }

private:
  void enter(size_t depth) {
    for (auto [plan, buffer] : llvm::zip_equal(plans, buffers)) {
      if (plan.depth != depth)
        continue;

      copy(plan, buffer, plan.spanned);
      terms.publish(plan.factor, buffer, [this, &plan = plan](const Point &at) {
        return position(plan, at);
      });
    }
    if (depth == nest.size())
      computeTile();
    else
      tiles.forEachTile(nest[depth], [&] { enter(depth + 1); });
    // One factor may be part of the other, whose next copy must not read this
    // one.
    for (const StagePlan &plan : plans)
      if (plan.depth == depth)
        terms.withdraw(plan.factor);
  }

  Index position(const StagePlan &plan, const Point &point) const {
    Indices slots;
    for (unsigned loop : plan.spanned)
      slots.push_back(tiles.slot(loop));
    Index element;
    for (unsigned loop : plan.parallel)
      element =
          element * schedule.tile[loop] + point[loop] - tiles.origin(loop);
    Indices steps;
    for (unsigned loop : plan.steps)
      steps.push_back(point[loop] - (loop == sliced ? slice.first : Index()));
    return linearize(slots, Shape(ArrayRef(plan.tiles))) * plan.panelElements +
           linearize(steps, Shape(ArrayRef(plan.stepExtents))) *
               plan.stepStride +
           element * plan.elementStride;
  }

  void copy(const StagePlan &plan, Value buffer, ArrayRef<unsigned> spanned) {
    if (!spanned.empty())
      return tiles.forEachTile(
          spanned.front(), [&] { copy(plan, buffer, spanned.drop_front()); });
    copySteps(plan, buffer, plan.steps, tiles.pointsOf(*plan.factor));
  }

  /// Rows have no lanes of their own, so their innermost steps make vectors.
  void copySteps(const StagePlan &plan, Value buffer, ArrayRef<unsigned> loops,
                 SmallVector<Point> points) {
    if (loops.empty()) {
      for (const Point &point : points)
        code.store(buffer, position(plan, point),
                   terms.value(plan.factor, point));
      return;
    }
    unsigned loop = loops.front();
    Slice part = loop == sliced ? slice : Slice{0, formula.extents[loop]};
    int64_t width = plan.factor == product.rows && loops.size() == 1
                        ? schedule.vectorWidth
                        : 1;
    code.inChunks(part.count, width, {},
                  [&](Index step, int64_t count, const Values &) {
                    for (int64_t piece = width; count > 0; piece /= 2) {
                      if (piece > count)
                        continue;
                      for (Point &point : points)
                        point[loop] = part.first + step + lanes(piece);
                      copySteps(plan, buffer, loops.drop_front(), points);
                      step = step + piece;
                      count -= piece;
                    }
                    return Values();
                  });
  }

  void computeTile() {
    SmallVector<Point> points = tiles.points();
    Value output = code.argument(formula.outputArray());
    auto places = llvm::map_to_vector(points, [&](const Point &point) {
      return formula.outputIndex().substitute(point);
    });
    if (schedule.slice != 0 && schedule.prefetch)
      for (const Index &place : places)
        code.prefetch(output, place.substitute(laneVariable, 0));
    Values sums = emitSlice(terms, sum, points, slice);

    auto add = [&](function_ref<Value(size_t)> earlier) {
      return llvm::map_to_vector(llvm::seq(sums.size()), [&](size_t at) {
        return code.apply(sum.op, {earlier(at), sums[at]});
      });
    };
    sums = code.branch(
        Bound{slice.first, 1},
        [&] {
          return add([&](size_t at) {
            return terms.value(sum.operands[0], points[at]);
          });
        },
        [&] {
          return add([&](size_t at) { return code.load(output, places[at]); });
        });

    Index rest = Index(formula.extents[sliced] - slice.count) - slice.first;
    code.when(Bound{rest, 1}, [&] {
      for (auto [point, total] : llvm::zip_equal(points, sums)) {
        terms.define(&sum, point, total);
        terms.storeResult(point);
      }
    });
    code.when(Bound{rest - 1, formula.extents[sliced]}, [&] {
      for (auto [place, total] : llvm::zip_equal(places, sums))
        code.store(output, place, total);
    });
  }

  TermEmitter &terms;
  TaskTiles &tiles;
  CodeBuilder &code;
  const Formula &formula;
  const Direct &schedule;
  Product product;
  const Term &sum;
  /// The outermost reduction loop, and the part of it being taken.
  unsigned sliced;
  Slice slice;
  SmallVector<unsigned> nest;
  SmallVector<StagePlan, 2> plans;
  Values buffers;
};

} // namespace

void emitProduct(TermEmitter &terms, TaskTiles &tiles) {
  ProductEmitter(terms, tiles).run();
}

} // namespace mlir::tw
