// For each block of keys, and a register tile of rows:
//
// 1. Compute the scores into private memory, and each row's largest so far.
// 2. Replace them by their powers relative to that, and rescale the sums so
// far.
// 3. Add their products with the values to the result.
//
// A block that a mask hides from all of the rows is skipped.
//
// With vectors along the rows, no step needs work across lanes, and keys and
// values may lie in any layout.

#include "compiler/Strategies/Direct/AttentionEmitter.h"

#include "compiler/Kernel/Approximations.h"
#include "compiler/Kernel/Outlet.h"
#include "compiler/Strategies/Direct/Staging.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw {
namespace {

/// Register tiles of keys in one block.
constexpr int64_t tilesPerBlock = 16;
/// About the keys of a block that a mask may hide.
constexpr int64_t maskedBlock = 64;

class AttentionEmitter {
public:
  AttentionEmitter(TermEmitter &terms, const Direct &schedule,
                   const Term &attend, ArrayRef<Point> rows)
      : terms(terms), code(terms.code), b(code.builder), formula(terms.formula),
        schedule(schedule), attend(attend), score(attend.operands[0]),
        rows(rows), columns(schedule.nested(columnLoops(attend))),
        keyTile(attend.loops.empty() ? 1 : schedule.tile[attend.loops.back()]),
        blockSize(std::min(
            keyTile *
                (findMask() &&
                         !formula.points(attend.loops).atMost(4 * maskedBlock)
                     ? llvm::divideCeilSigned(maskedBlock, keyTile)
                     : tilesPerBlock),
            formula.points(attend.loops).highest())),
        result(terms.makeStage(&attend, columns, rows)),
        scores(code.allocate(attend.type, blockSize * result.lanes)) {}

  void run() {
    for (const Term *query : stagedReads(formula, schedule, attend))
      stageQuery(query);
    updateResult([&](ArrayRef<Point>, const Values &) {}, /*clears=*/true);

    // The largest scores so far, then the sums of their powers.
    Values state;
    for (double start : {-HUGE_VAL, 0.0})
      for (const Point &row : rows)
        state.push_back(number(start, widthAt(score, row)));
    state = code.inParts(
        formula.points(attend.loops), blockSize, state,
        [&](const Index &first, const Extent &count, const Values &before) {
          auto add = [&] { return addBlock(first, count, before); };
          return hasMask() ? code.branch(seesAny(first, count), add,
                                         [&] { return before; })
                           : add();
        });
    normalize(ArrayRef(state).drop_front(rows.size()));
    terms.publish(&attend, result);
  }

private:
  Value number(double value, int64_t width) {
    return code.widen(code.constant(b.getFloatAttr(attend.type, value)), width);
  }

  Point atKey(Point point, const Index &key) const {
    auto extents = llvm::map_to_vector(
        attend.loops, [&](unsigned loop) { return formula.extents[loop]; });
    for (auto [loop, index] :
         llvm::zip_equal(attend.loops, delinearize(key, extents)))
      point[loop] = index;
    return point;
  }

  Index scorePosition(size_t row, const Index &key) const {
    return key * result.lanes + result.offsets[row] +
           lanes(widthAt(score, rows[row]));
  }

  /// Gathers once what every key would otherwise gather again.
  void stageQuery(const Term *query) {
    auto depth =
        llvm::filter_to_vector<4>(query->freeLoops, [&](unsigned loop) {
          return loop >= formula.parallelLoops;
        });
    Stage stage = terms.makeStage(query, depth, rows);
    forEachTile(depth, rows, [&](ArrayRef<Point> points) {
      for (const Point &point : points)
        code.store(stage.buffer, stage.position(point),
                   terms.value(query, point));
    });
    terms.publish(query, stage);
  }

  /// Extends `points` by each register tile of `loops`, the rows varying
  /// fastest.
  void forEachTile(ArrayRef<unsigned> loops, ArrayRef<Point> points,
                   function_ref<void(ArrayRef<Point>)> body) {
    if (loops.empty())
      return body(points);
    unsigned loop = loops.front();
    code.inChunks(formula.extents[loop], schedule.tile[loop], {},
                  [&](Index position, int64_t count, const Values &) {
                    SmallVector<Point> wider;
                    for (int64_t width : schedule.pieces(loop, count)) {
                      for (const Point &point : points)
                        wider.emplace_back(point)[loop] =
                            position + lanes(width);
                      position = position + width;
                    }
                    forEachTile(loops.drop_front(), wider, body);
                    return Values();
                  });
  }

  /// Lets `update` change each register tile of the result. Its element i
  /// belongs to row i modulo the number of rows.
  void updateResult(function_ref<void(ArrayRef<Point>, Values &)> update,
                    bool clears = false) {
    forEachTile(columns, rows, [&](ArrayRef<Point> points) {
      Values tile = llvm::map_to_vector(points, [&](const Point &point) {
        Index position = result.position(point);
        return clears ? number(0, laneCount(position))
                      : code.load(result.buffer, position);
      });
      update(points, tile);
      for (auto [point, value] : llvm::zip_equal(points, tile))
        code.store(result.buffer, result.position(point), value);
    });
  }

  /// The operand of the score that can hide a key by itself: a condition that
  /// chooses minus infinity, or an addend. Null if there is none.
  const Term *findMask() const {
    auto isCheap = [](const Term *term) {
      return loopOwnersUnder(term).empty();
    };
    if (score->kind != Term::Kind::Compute)
      return nullptr;
    if (isa<arith::AddFOp>(score->op))
      for (const Term *addend : score->operands)
        if (isCheap(addend))
          return addend;
    return isa<arith::SelectOp>(score->op) && isCheap(score->operands[0]) &&
                   llvm::any_of(score->operands, isLowest)
               ? score->operands[0]
               : nullptr;
  }

  static bool isLowest(const Term *term) {
    auto real = dyn_cast_if_present<FloatAttr>(term->constant);
    return term->kind == Term::Kind::Constant && real &&
           real.getValueAsDouble() == -HUGE_VAL;
  }

  bool hasMask() const {
    return findMask() && !formula.points(attend.loops).atMost(blockSize);
  }

  /// Whether any of the rows sees the key.
  Value sees(const Index &key) {
    Value any;
    for (const Point &row : rows) {
      Value shown = terms.value(findMask(), atKey(row, key));
      if (isa<arith::AddFOp>(score->op))
        shown = arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, shown,
                                      number(-HUGE_VAL, widthOf(shown)));
      else if (isLowest(score->operands[1]))
        shown = arith::XOrIOp::create(
            b, shown,
            code.widen(code.constant(b.getBoolAttr(true)), widthOf(shown)));
      if (widthOf(shown) > 1)
        shown =
            vector::ReductionOp::create(b, vector::CombiningKind::OR, shown);
      any = any ? arith::OrIOp::create(b, any, shown) : shown;
    }
    return any;
  }

  /// It looks no further than the first key that is seen.
  Value seesAny(const Index &first, const Extent &count) {
    Values none{code.constant(b.getBoolAttr(false))};
    return code.inChunks(count, 1, none,
                         [&](const Index &key, int64_t, const Values &seen) {
                           return code.branch(
                               seen[0], [&] { return seen; },
                               [&] { return Values{sees(first + key)}; });
                         })[0];
  }

  Values computeScores(const Index &first, const Extent &count,
                       const Values &largest) {
    return code.inChunks(
        count, keyTile, largest,
        [&](const Index &start, int64_t keys, Values tops) {
          SmallVector<Point> points;
          for (int64_t key : llvm::seq(keys))
            for (const Point &row : rows)
              points.push_back(atKey(row, first + start + key));
          terms.hoistReductions(score, points, {});
          for (auto [at, point] : llvm::enumerate(points)) {
            size_t row = at % rows.size();
            Value value =
                code.widen(terms.value(score, point), widthOf(tops[row]));
            code.store(scores,
                       scorePosition(row, start + int64_t(at / rows.size())),
                       value);
            // A NaN is passed over here, and reaches the sum through its power.
            Value isLarger = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT,
                                                   value, tops[row]);
            tops[row] = arith::SelectOp::create(b, isLarger, value, tops[row]);
          }
          return tops;
        });
  }

  Value power(Value exponent, Value base) {
    return emitWeight(code, arith::SubFOp::create(b, exponent, base));
  }

  Values addBlock(const Index &first, const Extent &count,
                  ArrayRef<Value> state) {
    Values before(state.take_front(rows.size()));
    Values largest = computeScores(first, count, before);
    Values bases;
    Values factors;
    Values sums;
    for (auto [old, top, sum] :
         llvm::zip_equal(before, largest, state.drop_front(rows.size()))) {
      // A row whose keys are all masked so far must not subtract infinities.
      Value isMasked = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, top,
                                             number(-HUGE_VAL, widthOf(top)));
      bases.push_back(
          arith::SelectOp::create(b, isMasked, number(0, widthOf(top)), top));
      factors.push_back(power(old, bases.back()));
      sums.push_back(arith::MulFOp::create(b, sum, factors.back()));
    }
    sums = code.inChunks(
        count, 1, sums, [&](const Index &key, int64_t, Values partial) {
          for (auto [row, sum] : llvm::enumerate(partial)) {
            Value weight =
                power(code.load(scores, scorePosition(row, key)), bases[row]);
            code.store(scores, scorePosition(row, key), weight);
            sum = arith::AddFOp::create(b, sum, weight);
          }
          return partial;
        });
    addValues(first, count, factors);
    largest.append(sums);
    return largest;
  }

  void addValues(const Index &first, const Extent &count,
                 const Values &factors) {
    updateResult([&](ArrayRef<Point> points, Values &tile) {
      for (auto [at, sum] : llvm::enumerate(tile))
        sum = arith::MulFOp::create(
            b, sum, code.widen(factors[at % rows.size()], widthOf(sum)));
      tile = code.inChunks(
          count, 1, tile, [&](const Index &key, int64_t, Values sums) {
            Values weights;
            for (size_t row = 0; row < rows.size(); ++row)
              weights.push_back(code.load(scores, scorePosition(row, key)));
            for (auto [at, point, sum] : llvm::enumerate(points, sums))
              sum = code.multiplyAdd(
                  weights[at % rows.size()],
                  terms.value(attend.operands[1], atKey(point, first + key)),
                  sum);
            return sums;
          });
    });
  }

  void normalize(ArrayRef<Value> sums) {
    Values inverses = llvm::map_to_vector(sums, [&](Value sum) -> Value {
      return inverseOfSum(terms, attend, sum);
    });
    updateResult([&](ArrayRef<Point>, Values &tile) {
      for (auto [at, value] : llvm::enumerate(tile)) {
        int64_t width = widthOf(value);
        value = arith::MulFOp::create(
            b, value, code.widen(inverses[at % rows.size()], width));
        if (!attend.zeroesNaN)
          continue;
        Value zero = number(0, width);
        Value isSound = arith::CmpFOp::create(
            b, arith::CmpFPredicate::OGT,
            code.widen(sums[at % rows.size()], width), zero);
        value = arith::SelectOp::create(b, isSound, value, zero);
      }
    });
  }

  TermEmitter &terms;
  CodeBuilder &code;
  ImplicitLocOpBuilder &b;
  const Formula &formula;
  const Direct &schedule;
  const Term &attend;
  const Term *score;
  ArrayRef<Point> rows;
  SmallVector<unsigned> columns;
  int64_t keyTile;
  int64_t blockSize;
  Stage result;
  Value scores;
};

} // namespace

void emitAttention(TermEmitter &terms, const Direct &schedule,
                   const Term &attend, ArrayRef<Point> rows) {
  AttentionEmitter(terms, schedule, attend, rows).run();
}

} // namespace mlir::tw
