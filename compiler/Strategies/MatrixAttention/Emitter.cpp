// A group takes a tile of rows, whose queries its subgroups keep as matrices.
// For each tile of keys:
//
// 1. The subgroups leave the products of queries and keys in local memory.
// 2. A few work-items share each row's softmax, and leave its weights as f16.
// 3. The subgroups multiply those by the values.
// 4. The same work-items add that to their row's result, which they rescale.

#include "compiler/Kernel/Launches.h"
#include "compiler/Strategies/GroupAttention/TileSoftmax.h"
#include "compiler/Strategies/GroupProduct/TileProduct.h"
#include "compiler/Strategies/MatrixAttention/MatrixAttention.h"
#include "compiler/Strategies/MatrixUnit/Matrices.h"
#include "compiler/Target/Number.h"

namespace mlir::tw {
namespace {

using enum Matrices::Side;

/// Weights are at most 1. Times this, the small ones keep their digits in f16.
constexpr double weightScale = 0x1p15;

class Emitter {
public:
  /// `place` is the group's in the batch, down the rows and across the values.
  Emitter(TermEmitter &terms, const MatrixAttention &schedule,
          const AttentionView &view, const Indices &place, const Index &item)
      : terms(terms), schedule(schedule), view(view), item(item),
        top(place[1] * plan.rows), start(place[2] * plan.columns),
        softmax(terms, view, place[0]) {}

  void run() {
    const MatrixView &scores = view.scores;
    Values queries = loadQueries();
    LocalTile keys = stage(schedule, keyArray, scores.right, scores.steps,
                           scores.columns, 0, depth);
    LocalTile values = stage(schedule, code.allocateShared(half, sizes.values),
                             view.attend->operands[1], view.valueColumns,
                             scores.columns, start, plan.columns);
    // The row's largest score, this work-item's sum of powers, and its result.
    Values state{softmax.number(-HUGE_VAL), softmax.number(0)};
    Indices columns = shareOf(plan.columns);
    state.append(columns.size(),
                 code.widen(softmax.number(0), laneCount(columns[0])));
    state =
        forEachTile(code, schedule, {&keys, &values}, 0,
                    scores.columns.extent().ceilDiv(plan.steps), state,
                    [&](Values now, const Index &tile, const Index &) {
                      multiplyKeys(queries, keys);
                      Value factor = weigh(tile * plan.steps, now[0], now[1]);
                      multiplyValues(values);
                      for (auto [vector, sum] :
                           llvm::zip_equal(columns, llvm::drop_begin(now, 2)))
                        sum = code.multiplyAdd(sum, factor, loadSums(vector));
                      return now;
                    });
    Number total(code, agree(state[1], &TileSoftmax::add));
    for (Index &vector : columns)
      vector = vector + start;
    softmax.storeRow(top + row, total * weightScale, columns,
                     ArrayRef(state).drop_front(2));
  }

private:
  /// `term`, which lies along `own`, in tiles that advance along `steps`.
  LocalTile stage(const GroupTile &tiles, Value buffer, const Term *term,
                  const Axis &own, const Axis &steps, const Index &first,
                  int64_t size) const {
    Factor factor =
        makeFactor(terms, halfUnder(term), softmax.point, own, steps);
    factor.mayKeepLines = true;
    return {terms, tiles, item, buffer, std::move(factor), first, size};
  }

  /// This work-item's vectors in a row of `size` elements.
  Indices shareOf(int64_t size) const {
    return dealOut(item.mod(items), items, size, schedule.vectorWidth);
  }

  Value loadSums(const Index &vector) const {
    return code.load(sumArray, row * sizes.stride + vector);
  }

  /// By row, and then by step.
  Values loadQueries() const {
    MatrixAttention byRows = schedule;
    byRows.groupTile[2] = plan.rows;
    LocalTile tile = stage(byRows, keyArray, view.scores.left,
                           view.scores.steps, view.scores.rows, 0, depth);
    tile.store(tile.fetch(top), 0);
    code.barrier();
    Values queries;
    for (int64_t y : llvm::seq(down))
      for (int64_t step = 0; step < depth; step += unit.steps)
        queries.push_back(unit.load(Left, tile, /*ownRunsDown=*/false, step,
                                    ownTop + y * unit.rows));
    code.barrier();
    return queries;
  }

  /// Leaves in local memory a product of `steps` steps, with `width` columns
  /// for each subgroup across. `left` gets the number of a matrix down the
  /// subgroup's tile, and `right` a column of the group's.
  void multiply(int64_t width, int64_t steps,
                function_ref<Value(int64_t, int64_t)> left,
                function_ref<Value(const Index &, int64_t)> right) const {
    int64_t across = width / unit.columns;
    auto column = [&](int64_t x) {
      return unit.subgroup.mod(plan.across) * width + x * unit.columns;
    };
    Values sums = unit.zeros(down * across);
    for (int64_t step = 0; step < steps; step += unit.steps)
      unit.addProducts(
          sums, [&](int64_t y) { return left(y, step); },
          llvm::map_to_vector(llvm::seq(across), [&](int64_t x) {
            return right(column(x), step);
          }));
    for (int64_t at : llvm::seq(down * across))
      unit.store(sums[at], sumArray,
                 (ownTop + at / across * unit.rows) * sizes.stride +
                     column(at % across),
                 sizes.stride);
    code.barrier();
  }

  void multiplyKeys(ArrayRef<Value> queries, const LocalTile &keys) const {
    multiply(
        plan.steps / plan.across, depth,
        [&](int64_t y, int64_t step) {
          return queries[(y * depth + step) / unit.steps];
        },
        [&](const Index &key, int64_t step) {
          return unit.load(Right, keys, /*ownRunsDown=*/true, step, key);
        });
  }

  void multiplyValues(const LocalTile &values) const {
    multiply(
        schedule.itemTile[1], plan.steps,
        [&](int64_t y, int64_t key) {
          return unit.load(Left, keyArray,
                           (ownTop + y * unit.rows) * weightStride + key,
                           weightStride);
        },
        [&](const Index &column, int64_t key) {
          return unit.load(Right, values, /*ownRunsDown=*/false, column, key);
        });
  }

  /// Combines the values of the work-items that share the row.
  Value agree(Value own,
              Value (TileSoftmax::*combine)(Value, Value) const) const {
    if (items == 1)
      return own;
    code.store(statistics, item, own);
    code.barrier();
    Value all = code.load(statistics, row * items);
    for (int64_t other = 1; other < items; ++other)
      all = (softmax.*combine)(all, code.load(statistics, row * items + other));
    return all;
  }

  /// Turns the products into weights, which take the place of the keys. Returns
  /// the factor that rescales the result so far.
  Value weigh(const Index &firstKey, Value &largest, Value &sum) const {
    Indices keys = shareOf(plan.steps);
    Values scores;
    for (const Index &vector : keys)
      softmax.finishScores(top + row, firstKey + vector, loadSums(vector),
                           scores);
    Value best = largest;
    for (Value score : scores)
      best = softmax.larger(best, score);
    Value factor = softmax.advance(largest, agree(best, &TileSoftmax::larger),
                                   sum, scores);
    int64_t width = laneCount(keys[0]);
    for (auto [at, vector] : llvm::enumerate(keys)) {
      Number powers(
          code, code.widen(code.fromLanes(width,
                                          [&](int64_t lane) {
                                            return scores[at * width + lane];
                                          }),
                           width));
      code.store(keyArray, row * weightStride + vector,
                 (powers * weightScale).castTo<arith::TruncFOp>(half));
    }
    code.barrier();
    return factor;
  }

  TermEmitter &terms;
  const MatrixAttention &schedule;
  const AttentionView &view;
  CodeBuilder &code = terms.code;
  GroupTilePlan plan = schedule.plan();
  Index item;
  /// The group's first row, and its first column of values.
  Index top;
  Index start;
  TileSoftmax softmax;
  Matrices unit{code, schedule, schedule.matrix};
  /// The subgroup's first row in the group's tile, and its matrices down.
  Index ownTop = unit.subgroup.floorDiv(plan.across) * schedule.itemTile[0];
  int64_t down = schedule.itemTile[0] / unit.rows;
  /// The work-items that share a row, and this one's row in the tile.
  int64_t items = schedule.itemsInRow();
  Index row = item.floorDiv(items);
  int64_t depth = view.scores.steps.size();
  MatrixAttentionArrays sizes = schedule.arrays(depth);
  int64_t weightStride = plan.steps + plan.padding;
  Type half = code.builder.getF16Type();
  Value keyArray = code.allocateShared(half, sizes.keys);
  Value sumArray = code.allocateShared(view.attend->type, sizes.sums);
  Value statistics = code.allocateShared(view.attend->type, schedule.group);
};

} // namespace

void MatrixAttention::emit(Launches &launches) const {
  AttentionView view = *viewAttention(launches.formula);
  Shape grid = gridOf(view);
  launches.addGroups(
      launches.output(), productOf(grid),
      [&](TermEmitter &terms, const Index &group, const Index &item) {
        Emitter(terms, *this, view, delinearize(group, grid), item).run();
      });
}

} // namespace mlir::tw
