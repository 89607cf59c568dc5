// A group takes a tile of rows, and for each tile of keys:
//
// 1. Multiplies queries and keys through local memory, and finishes the scores.
// 2. Agrees on each row's largest score so far, and rescales what it has.
// 3. Leaves the scores' powers in local memory, and multiplies them by the
// values.
//
// Each work-item keeps the sums of its own keys' powers until the end.

#include "compiler/Kernel/Launches.h"
#include "compiler/Strategies/GroupAttention/TileSoftmax.h"
#include "compiler/Strategies/GroupProduct/TileProduct.h"

namespace mlir::tw {
namespace {

class Emitter {
public:
  /// `place` is the group's in the batch, down the rows and across the values.
  Emitter(TermEmitter &terms, const GroupAttention &schedule,
          const AttentionView &view, const Indices &place, const Index &item)
      : terms(terms), schedule(schedule), code(terms.code), b(code.builder),
        view(view), scores(view.scores), type(view.attend->type),
        plan(schedule.plan()), sizes(schedule.arrays()), item(item),
        valueColumns(schedule.valueColumns()), top(place[1] * plan.rows),
        start(place[2] * valueColumns), softmax(terms, view, place[0]),
        keyTile(terms, schedule, item, plan.columns),
        valueTile(terms, schedule, item, valueColumns),
        rowCount(keyTile.rows.size()),
        queries(code.allocateShared(type, sizes.queries)),
        keys(code.allocateShared(type, sizes.keys)),
        weights(code.allocateShared(type, sizes.weights)) {}

  void run() {
    // For each row the largest score, then the sum of powers; then the result.
    Values state(rowCount, softmax.number(-HUGE_VAL));
    state.append(rowCount, softmax.number(0));
    state.append(valueTile.zeros(type));
    state =
        code.inChunks(scores.columns.extent().ceilDiv(plan.columns), 1, state,
                      [&](const Index &tile, int64_t, const Values &before) {
                        return addKeys(tile * plan.columns, before);
                      });
    Values totals = agree(ArrayRef(state).slice(rowCount, rowCount),
                          std::bind_front(&TileSoftmax::add, &softmax));
    Indices columns = llvm::map_to_vector<4>(
        valueTile.columns, [&](const Index &vector) { return start + vector; });
    for (size_t row = 0; row < rowCount; ++row)
      softmax.storeRow(
          top + keyTile.rows[row], totals[row], columns,
          ArrayRef(state).slice(2 * rowCount + row * valueTile.columns.size(),
                                valueTile.columns.size()));
  }

private:
  /// Stores one value for each of the work-item's rows, on a line of `buffer`.
  void storeRows(Value buffer, const Index &line,
                 function_ref<Value(size_t)> valueAt) {
    for (auto [at, vector] : llvm::enumerate(keyTile.rowVectors)) {
      int64_t width = laneCount(vector);
      code.store(buffer, line + vector,
                 code.fromLanes(width, [&](int64_t lane) {
                   return valueAt(at * width + lane);
                 }));
    }
  }

  /// Combines, for each row, the values of the work-items across the group.
  Values agree(ArrayRef<Value> own, function_ref<Value(Value, Value)> combine) {
    storeRows(queries, item.mod(plan.across) * plan.rows,
              [&](size_t row) { return own[row]; });
    code.barrier();
    auto line = [&](const Index &other) {
      Values values;
      for (const Index &vector : keyTile.rowVectors) {
        Value loaded = code.load(queries, other * plan.rows + vector);
        for (int64_t lane : llvm::seq(widthOf(loaded)))
          values.push_back(code.lane(loaded, lane));
      }
      return values;
    };
    return code.inChunks(plan.across - 1, 1, line(0),
                         [&](const Index &other, int64_t, Values all) {
                           for (auto [total, value] :
                                llvm::zip_equal(all, line(other + 1)))
                             total = combine(total, value);
                           return all;
                         });
  }

  Values multiplyQueriesAndKeys(const Index &firstKey) {
    LocalTile left(
        terms, schedule, item, queries,
        makeFactor(terms, scores.left, point, scores.rows, scores.steps), top,
        plan.rows);
    LocalTile right(
        terms, schedule, item, keys,
        makeFactor(terms, scores.right, point, scores.columns, scores.steps),
        firstKey, plan.columns);
    return forEachTile(
        code, schedule, {&left, &right}, 0,
        scores.steps.extent().ceilDiv(plan.steps), keyTile.zeros(type),
        [&](const Values &sums, const Index &, const Index &) {
          return keyTile.multiply(
              sums,
              [&](const Index &row, const Index &step) {
                return code.load(queries, left.position(row, step, 0));
              },
              [&](const Index &key, const Index &step) {
                return code.load(keys, right.position(key, step, 0));
              });
        });
  }

  /// By row, and then by key.
  SmallVector<Values> computeScores(const Index &firstKey) {
    Values products =
        scores.sum ? multiplyQueriesAndKeys(firstKey) : keyTile.zeros(type);
    SmallVector<Values> all(rowCount);
    for (auto [row, out] : llvm::enumerate(all))
      for (auto [column, key] : llvm::enumerate(keyTile.columns))
        softmax.finishScores(top + keyTile.rows[row], firstKey + key,
                             products[row * keyTile.columns.size() + column],
                             out);
    return all;
  }

  Index weightLine(const Index &key) const {
    return key * (plan.rows + plan.padding);
  }

  Values addValues(const Index &firstKey, SmallVector<Values> &powers,
                   const Values &result) {
    size_t column = 0;
    for (const Index &key : keyTile.columns)
      for (int64_t lane = 0; lane < laneCount(key); ++lane, ++column)
        storeRows(weights, weightLine(key.substitute(laneVariable, lane)),
                  [&](size_t row) { return powers[row][column]; });
    LocalTile values(terms, schedule, item, keys,
                     makeFactor(terms, view.attend->operands[1], point,
                                view.valueColumns, scores.columns),
                     start, valueColumns);
    return forEachTile(
        code, schedule, &values, firstKey, plan.columns / plan.steps, result,
        [&](const Values &sums, const Index &tile, const Index &) {
          return valueTile.multiply(
              sums,
              [&](const Index &row, const Index &step) {
                return code.load(weights,
                                 weightLine(tile * plan.steps + step) + row);
              },
              [&](const Index &at, const Index &step) {
                return code.load(keys, values.position(at, step, 0));
              });
        });
  }

  Values addKeys(const Index &firstKey, Values state) {
    SmallVector<Values> powers = computeScores(firstKey);
    Values largest(ArrayRef(state).take_front(rowCount));
    for (auto [best, row] : llvm::zip_equal(largest, powers))
      for (Value score : row)
        best = softmax.larger(best, score);
    largest = agree(largest, std::bind_front(&TileSoftmax::larger, &softmax));

    Values result(ArrayRef(state).drop_front(2 * rowCount));
    for (size_t row = 0; row < rowCount; ++row) {
      Value factor = softmax.advance(state[row], largest[row],
                                     state[rowCount + row], powers[row]);
      for (Value &value : MutableArrayRef(result).slice(
               row * valueTile.columns.size(), valueTile.columns.size()))
        value =
            arith::MulFOp::create(b, value, code.widen(factor, widthOf(value)));
    }
    state.truncate(2 * rowCount);
    state.append(addValues(firstKey, powers, result));
    return state;
  }

  TermEmitter &terms;
  const GroupAttention &schedule;
  CodeBuilder &code;
  ImplicitLocOpBuilder &b;
  const AttentionView &view;
  const MatrixView &scores;
  Type type;
  GroupTilePlan plan;
  AttentionArrays sizes;
  Index item;
  int64_t valueColumns;
  /// The group's first row, and its first column of values.
  Index top;
  Index start;
  TileSoftmax softmax;
  const Point &point = softmax.point;
  ItemTile keyTile;
  ItemTile valueTile;
  size_t rowCount;
  Value queries;
  Value keys;
  Value weights;
};

} // namespace

PackedFormula AttentionTile::pack(const Formula &formula) const {
  return packConstants(formula, Nest::plain(formula, noLoop, vectorWidth), 0);
}

void GroupAttention::emit(Launches &launches) const {
  AttentionView view = *viewAttention(launches.formula);
  Shape grid = gridOf(view);
  launches.addGroups(
      launches.output(), productOf(grid),
      [&](TermEmitter &terms, const Index &group, const Index &item) {
        Emitter(terms, *this, view, delinearize(group, grid), item).run();
      });
}

} // namespace mlir::tw
