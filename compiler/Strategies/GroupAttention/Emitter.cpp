// A group takes a tile of rows, and for each tile of keys:
//
// 1. Multiplies queries and keys through local memory, and finishes the scores.
// 2. Agrees on each row's largest score so far, and rescales what it has.
// 3. Leaves the scores' powers in local memory, and multiplies them by the
// values.
//
// Each work-item keeps the sums of its own keys' powers until the end.

#include "compiler/Kernel/Approximations.h"
#include "compiler/Kernel/Outlet.h"
#include "compiler/Strategies/GroupAttention/GroupAttention.h"
#include "compiler/Strategies/GroupProduct/TileProduct.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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
        valueColumns(schedule.groupTile[3]), top(place[1] * plan.rows),
        start(place[2] * valueColumns), point(terms.formula.loopCount()),
        keyTile(terms, schedule, item, plan.columns),
        valueTile(terms, schedule, item, valueColumns),
        rowCount(keyTile.rows.size()),
        queries(code.allocateShared(type, sizes.queries)),
        keys(code.allocateShared(type, sizes.keys)),
        weights(code.allocateShared(type, sizes.weights)) {
    terms.place(point, scores.batch, place[0]);
  }

  void run() {
    // For each row the largest score, then the sum of powers; then the result.
    Values state(rowCount, number(-HUGE_VAL));
    state.append(rowCount, number(0));
    state.append(valueTile.zeros(type));
    state =
        code.inChunks(scores.columns.extent().ceilDiv(plan.columns), 1, state,
                      [&](const Index &tile, int64_t, const Values &before) {
                        return addKeys(tile * plan.columns, before);
                      });
    Values totals = agree(ArrayRef(state).slice(rowCount, rowCount),
                          [&](Value x, Value y) -> Value {
                            return arith::AddFOp::create(b, x, y);
                          });
    for (size_t row = 0; row < rowCount; ++row)
      storeRow(
          top + keyTile.rows[row], totals[row],
          ArrayRef(state).slice(2 * rowCount + row * valueTile.columns.size(),
                                valueTile.columns.size()));
  }

private:
  Value number(double value) {
    return code.constant(b.getFloatAttr(type, value));
  }

  Value choose(arith::CmpFPredicate test, Value x, Value y, Value yes,
               Value no) {
    int64_t width = widthOf(yes);
    return arith::SelectOp::create(
        b, code.widen(arith::CmpFOp::create(b, test, x, y), width), yes,
        code.widen(no, width));
  }

  /// A NaN in `x` is passed over here, and reaches the sum through its power.
  Value larger(Value y, Value x) {
    return choose(arith::CmpFPredicate::OGT, x, y, x, y);
  }

  Value power(Value exponent, Value base) {
    return emitExp(code, arith::SubFOp::create(b, exponent, base));
  }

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

  /// Appends each lane's score, which is minus infinity past the last key.
  void finishScores(Point at, const Index &key, Value product, Values &out) {
    int64_t width = laneCount(key);
    if (scores.columns.run() % width != 0) {
      for (int64_t lane : llvm::seq(width))
        finishScores(at, key.substitute(laneVariable, lane),
                     code.lane(product, lane), out);
      return;
    }
    auto finish = [&] {
      terms.place(at, scores.columns,
                  code.within(key, scores.columns.extent()));
      if (scores.sum)
        terms.define(scores.sum, at,
                     withStart(terms, *scores.sum, at, product));
      return Values{
          code.widen(terms.value(view.attend->operands[0], at), width)};
    };
    Value score = code.branch(
        Bound{key.substitute(laneVariable, 0), scores.columns.extent()}, finish,
        [&] { return Values{code.widen(number(-HUGE_VAL), width)}; })[0];
    for (int64_t lane : llvm::seq(width))
      out.push_back(code.lane(score, lane));
  }

  /// By row, and then by key.
  SmallVector<Values> computeScores(const Index &firstKey) {
    Values products =
        scores.sum ? multiplyQueriesAndKeys(firstKey) : keyTile.zeros(type);
    SmallVector<Values> all(rowCount);
    for (auto [row, out] : llvm::enumerate(all)) {
      Point at = point;
      terms.place(at, scores.rows,
                  code.clamped(top + keyTile.rows[row], scores.rows.extent()));
      for (auto [column, key] : llvm::enumerate(keyTile.columns))
        finishScores(at, firstKey + key,
                     products[row * keyTile.columns.size() + column], out);
    }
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
        best = larger(best, score);
    largest = agree(largest, std::bind_front(&Emitter::larger, this));

    Values result(ArrayRef(state).drop_front(2 * rowCount));
    for (size_t row = 0; row < rowCount; ++row) {
      // A row whose keys are all masked so far must not subtract infinities.
      Value base = choose(arith::CmpFPredicate::OEQ, largest[row],
                          number(-HUGE_VAL), number(0), largest[row]);
      Value factor = power(std::exchange(state[row], largest[row]), base);
      Value &sum = state[rowCount + row];
      sum = arith::MulFOp::create(b, sum, factor);
      for (Value &score : powers[row]) {
        score = power(score, base);
        sum = arith::AddFOp::create(b, sum, score);
      }
      for (Value &value : MutableArrayRef(result).slice(
               row * valueTile.columns.size(), valueTile.columns.size()))
        value =
            arith::MulFOp::create(b, value, code.widen(factor, widthOf(value)));
    }
    state.truncate(2 * rowCount);
    state.append(addValues(firstKey, powers, result));
    return state;
  }

  void storeRow(const Index &row, Value total, ArrayRef<Value> sums) {
    code.when(Bound{row, scores.rows.extent()}, [&] {
      Point at = point;
      terms.place(at, scores.rows, code.within(row, scores.rows.extent()));
      Value inverse = inverseOfSum(terms, *view.attend, total);
      for (auto [columns, sum] : llvm::zip_equal(valueTile.columns, sums)) {
        Value mean =
            arith::MulFOp::create(b, sum, code.widen(inverse, widthOf(sum)));
        if (view.attend->zeroesNaN)
          mean = choose(arith::CmpFPredicate::OGT, total, number(0), mean,
                        number(0));
        storeLanes(code, start + columns, view.valueColumns.extent(),
                   view.valueColumns.run(), mean,
                   [&](const Index &column, Value value) {
                     terms.place(at, view.valueColumns, column);
                     terms.define(view.attend, at, value);
                     terms.storeResult(at);
                   });
      }
    });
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
  Point point;
  ItemTile keyTile;
  ItemTile valueTile;
  size_t rowCount;
  Value queries;
  Value keys;
  Value weights;
};

} // namespace

PackedFormula GroupAttention::pack(const Formula &formula) const {
  return packConstants(formula, Nest::plain(formula, noLoop, vectorWidth), 0);
}

void GroupAttention::emit(Launches &launches) const {
  AttentionView view = *viewAttention(launches.formula);
  Shape grid{view.scores.batch.extent(),
             view.scores.rows.extent().ceilDiv(groupTile[0]),
             view.valueColumns.extent().ceilDiv(groupTile[3])};
  launches.addGroups(
      launches.output(), productOf(grid),
      [&](TermEmitter &terms, const Index &group, const Index &item) {
        Emitter(terms, *this, view, delinearize(group, grid), item).run();
      });
}

} // namespace mlir::tw
