// What one work-item does for its own scores. How a group agrees on a row's
// largest is the strategy's affair.

#include "compiler/Strategies/GroupAttention/TileSoftmax.h"

#include "compiler/Kernel/Approximations.h"
#include "compiler/Kernel/Outlet.h"
#include "compiler/Strategies/GroupProduct/TileProduct.h"

namespace mlir::tw {

TileSoftmax::TileSoftmax(TermEmitter &terms, const AttentionView &view,
                         const Index &batch)
    : point(terms.formula.loopCount()), terms(terms), code(terms.code),
      b(code.builder), view(view) {
  terms.place(point, view.scores.batch, batch);
}

Value TileSoftmax::number(double value) const {
  return code.constant(b.getFloatAttr(view.attend->type, value));
}

Value TileSoftmax::choose(arith::CmpFPredicate test, Value x, Value y,
                          Value yes, Value no) const {
  int64_t width = widthOf(yes);
  return arith::SelectOp::create(
      b, code.widen(arith::CmpFOp::create(b, test, x, y), width), yes,
      code.widen(no, width));
}

Value TileSoftmax::larger(Value y, Value x) const {
  return choose(arith::CmpFPredicate::OGT, x, y, x, y);
}

Value TileSoftmax::add(Value x, Value y) const {
  return arith::AddFOp::create(b, x, y);
}

void TileSoftmax::finishScores(const Index &row, const Index &key,
                               Value product, Values &scores) const {
  const MatrixView &matrix = view.scores;
  int64_t width = laneCount(key);
  if (matrix.columns.run() % width != 0) {
    for (int64_t lane : llvm::seq(width))
      finishScores(row, key.substitute(laneVariable, lane),
                   code.lane(product, lane), scores);
    return;
  }
  Point at = point;
  terms.place(at, matrix.rows, code.clamped(row, matrix.rows.extent()));
  auto finish = [&] {
    terms.place(at, matrix.columns, code.within(key, matrix.columns.extent()));
    if (matrix.sum)
      terms.define(matrix.sum, at, withStart(terms, *matrix.sum, at, product));
    return Values{code.widen(terms.value(view.attend->operands[0], at), width)};
  };
  Value score = code.branch(
      Bound{key.substitute(laneVariable, 0), matrix.columns.extent()}, finish,
      [&] { return Values{code.widen(number(-HUGE_VAL), width)}; })[0];
  for (int64_t lane : llvm::seq(width))
    scores.push_back(code.lane(score, lane));
}

Value TileSoftmax::advance(Value &largest, Value agreed, Value &sum,
                           Values &scores) const {
  // A row whose keys are all masked so far must not subtract infinities.
  Value base = choose(arith::CmpFPredicate::OEQ, agreed, number(-HUGE_VAL),
                      number(0), agreed);
  auto power = [&](Value exponent) {
    return emitWeight(code, arith::SubFOp::create(b, exponent, base));
  };
  Value factor = power(std::exchange(largest, agreed));
  sum = arith::MulFOp::create(b, sum, factor);
  for (Value &score : scores) {
    score = power(score);
    sum = add(sum, score);
  }
  return factor;
}

void TileSoftmax::storeRow(const Index &row, Value total,
                           ArrayRef<Index> columns,
                           ArrayRef<Value> sums) const {
  const Axis &rows = view.scores.rows;
  code.when(Bound{row, rows.extent()}, [&] {
    Point at = point;
    terms.place(at, rows, code.within(row, rows.extent()));
    Value inverse = inverseOfSum(terms, *view.attend, total);
    for (auto [vector, sum] : llvm::zip_equal(columns, sums)) {
      Value mean =
          arith::MulFOp::create(b, sum, code.widen(inverse, widthOf(sum)));
      if (view.attend->zeroesNaN)
        mean = choose(arith::CmpFPredicate::OGT, total, number(0), mean,
                      number(0));
      storeLanes(code, vector, view.valueColumns.extent(),
                 view.valueColumns.run(), mean,
                 [&](const Index &column, Value value) {
                   terms.place(at, view.valueColumns, column);
                   terms.define(view.attend, at, value);
                   terms.storeResult(at);
                 });
    }
  });
}

} // namespace mlir::tw
