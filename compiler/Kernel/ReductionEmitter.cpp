// A reduction's loops. Steps that fall in padding are left out as early as the
// tile allows:
//
// 1. A loop is cut where the set of points that it concerns changes, so that a
//    tile at a known border tests nothing.
// 2. A bound with one answer for the whole tile becomes a branch around the
//    inner loops.
// 3. Any other bound is tested for each point, or for each value of a padded
// factor.

#include "compiler/Kernel/ReductionEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

namespace mlir::tw {
namespace {

/// Rounding errors grow with the length of a sum, so one of more steps than
/// this is taken in parts.
constexpr int64_t maxSerialSteps = 8192;
/// Of each part of a sum whose length is open.
constexpr int64_t openPartSteps = 1024;

/// Code that does less of a kernel's work unrolls no long loop, as that would
/// cost more time to build than it saves.
constexpr double rareShare = 0.2;

/// Steps of one loop: `count` values, `stride` apart, from `begin`.
struct Sweep {
  Extent begin;
  Extent count;
  int64_t stride = 1;
  int64_t unroll = 1;
};

/// The points that are being accumulated, and the bounds that may yet fail.
struct Tile {
  SmallVector<Point> points;
  SmallVector<Bound> bounds;

  Tile movedAlong(unsigned loop, const Index &distance) const {
    Tile moved = *this;
    for (Point &point : moved.points)
      point[loop] = point[loop] + distance;
    return moved;
  }
};

class ReductionEmitter {
public:
  ReductionEmitter(TermEmitter &terms, const Term &reduce)
      : terms(terms), code(terms.code), formula(terms.formula),
        nest(terms.nest), reduce(reduce), loops(nest.nested(reduce.loops)) {}

  Values run(ArrayRef<Point> points) {
    terms.hoistReductions(reduce.operands[0], points, {});
    if (reduce.bounds.empty())
      terms.hoistReductions(reduce.operands[1], points, loops);
    Tile tile{SmallVector<Point>(points), terms.doubtful(reduce.bounds)};
    Values partial;
    for (Point &point : tile.points) {
      for (unsigned loop : loops)
        point[loop] = 0;
      partial.push_back(code.widen(terms.value(reduce.operands[0], point),
                                   widthAt(&reduce, point)));
    }
    // There is only one lane variable, which an enclosing reduction may hold.
    if (nest.vectorisesWithin(formula, reduce) &&
        llvm::all_of(partial, [](Value start) { return widthOf(start) == 1; }))
      return reduceAcrossLanes(tile, partial);
    return descend(0, tile, partial);
  }

  Values run(ArrayRef<Point> points, const Slice &slice) {
    Values partial = llvm::map_to_vector(points, [&](const Point &point) {
      return code.widen(code.constant(reduce.constant),
                        widthAt(&reduce, point));
    });
    Tile tile{SmallVector<Point>(points), terms.doubtful(reduce.bounds)};
    outermostSteps = slice.count;
    return descend(0, tile.movedAlong(loops.front(), slice.first), partial);
  }

private:
  /// Takes the innermost loop in vectors, with separate accumulators for each
  /// unrolled step, then what is left of it in single vectors and in scalars.
  Values reduceAcrossLanes(const Tile &tile, Values totals) {
    int64_t width = nest.vectorWidth;
    Extent extent = formula.extents[loops.back()];
    Extent vectors = extent.floorDiv(width);
    int64_t copies = std::min(nest.tile[loops.back()], vectors.highest());
    auto accumulate = [&](const Sweep &steps, int64_t count,
                          const Values &partial) {
      Tile wide{{}, tile.bounds};
      for (int64_t copy : llvm::seq(count))
        wide.points.append(
            tile.movedAlong(loops.back(), lanes(width) + copy * width).points);
      innermost = steps;
      return steps.count == 0 ? partial : descend(0, wide, partial);
    };

    size_t size = totals.size();
    Values sums =
        accumulate({0, vectors.floorDiv(copies), copies * width}, copies,
                   Values(copies * size,
                          code.widen(code.constant(reduce.constant), width)));
    for (; sums.size() > size; sums.pop_back()) {
      Value &first = sums[(sums.size() - 1) % size];
      first = code.apply(reduce.op, {first, sums.back()});
    }
    sums = accumulate(
        {vectors.floorDiv(copies) * copies * width, vectors.mod(copies), width},
        1, sums);
    for (auto [total, sum] : llvm::zip_equal(totals, sums))
      total = code.apply(
          reduce.op, {total, code.acrossLanes(sum, [&](Value low, Value high) {
                        return code.apply(reduce.op, {low, high});
                      })});
    innermost = Sweep{vectors * width, extent.mod(width)};
    return extent.mod(width) == 0 ? totals : descend(0, tile, totals);
  }

  /// Whether the loops outside `depth` are all that `bound` needs.
  bool isFixed(const Bound &bound, size_t depth) const {
    return llvm::none_of(ArrayRef(loops).drop_front(depth),
                         [&](unsigned loop) { return bound.index.uses(loop); });
  }

  /// For each point and each bound that `depth` fixes, what is known of it.
  SmallVector<std::optional<bool>> answers(const Tile &tile,
                                           size_t depth) const {
    SmallVector<std::optional<bool>> all;
    for (const Bound &bound : tile.bounds)
      if (isFixed(bound, depth))
        for (const Point &point : tile.points)
          all.push_back(bound.substitute(point).decide());
    return all;
  }

  SmallVector<Sweep> sweeps(size_t depth, const Tile &tile) const {
    if (innermost && depth + 1 == loops.size())
      return {*innermost};
    unsigned loop = loops[depth];
    Extent extent = depth == 0 ? outermostSteps.value_or(formula.extents[loop])
                               : formula.extents[loop];
    bool isRolled =
        terms.share < rareShare && nest.tile[loop] < formula.size(loop);
    int64_t unroll = isRolled ? 1 : nest.tile[loop];
    if (!nest.peel || !extent.isFixed() || extent.fixed() > maxCutExtent ||
        tile.bounds.empty())
      return {{0, extent, 1, unroll}};
    SmallVector<Sweep> parts;
    SmallVector<std::optional<bool>> previous;
    for (int64_t step : llvm::seq(extent.fixed())) {
      auto now = answers(tile.movedAlong(loop, step), depth + 1);
      // A test that one step needs costs little in the others.
      if (llvm::is_contained(now, std::nullopt) && isUniform(tile, depth + 1))
        return {{0, extent, 1, unroll}};
      if (parts.empty() || now != previous)
        parts.push_back({step, 0, 1, unroll});
      if (std::ssize(parts) > maxCuts)
        return {{0, extent, 1, unroll}};
      parts.back().count += 1;
      previous = now;
    }
    return parts;
  }

  static bool isUniform(const Tile &tile, const Bound &bound) {
    Index first = bound.index.substitute(tile.points.front());
    return laneCount(first) == 1 &&
           llvm::all_of(tile.points, [&](const Point &point) {
             return bound.index.substitute(point) == first;
           });
  }

  bool isUniform(const Tile &tile, size_t depth) const {
    return llvm::all_of(tile.bounds, [&](const Bound &bound) {
      return !isFixed(bound, depth) || isUniform(tile, bound);
    });
  }

  /// Emits the loops from `depth` inwards, for the points that they concern.
  Values descend(size_t depth, const Tile &tile, Values partial) {
    Tile live{{}, tile.bounds};
    SmallVector<size_t> positions;
    for (auto [position, point] : llvm::enumerate(tile.points)) {
      if (llvm::any_of(tile.bounds, [&](const Bound &bound) {
            return isFixed(bound, depth) &&
                   bound.substitute(point).decide() == false;
          }))
        continue;
      live.points.push_back(point);
      positions.push_back(position);
    }
    if (positions.empty())
      return partial;

    SmallVector<Bound> shared;
    llvm::erase_if(live.bounds, [&](const Bound &bound) {
      if (!isFixed(bound, depth) || !isUniform(live, bound))
        return false;
      if (Bound here = bound.substitute(live.points.front());
          !here.decide().has_value())
        shared.push_back(here);
      return true;
    });
    Values before =
        llvm::map_to_vector(positions, [&](size_t at) { return partial[at]; });
    auto proceed = [&] {
      return depth == loops.size() ? step(live, before)
                                   : iterate(depth, live, before);
    };
    Values after = shared.empty() ? proceed()
                                  : code.branch(code.test(shared), proceed,
                                                [&] { return before; });
    for (auto [position, value] : llvm::zip_equal(positions, after))
      partial[position] = value;
    return partial;
  }

  Values iterate(size_t depth, const Tile &tile, Values partial) {
    Extent inner = formula.points(ArrayRef(loops).drop_front(depth + 1));
    for (const Sweep &sweep : sweeps(depth, tile)) {
      if (!isa<arith::AddFOp>(reduce.op) ||
          (sweep.count * inner).atMost(maxSerialSteps)) {
        partial = take(depth, tile, sweep, 0, sweep.count, partial);
        continue;
      }
      // Parts about as long as they are many keep both sums short.
      int64_t steps =
          !inner.isFixed() ? 0
          : sweep.count.isFixed()
              ? int64_t(std::sqrt(sweep.count.fixed() / inner.fixed()))
              : (openPartSteps - 1) / inner.fixed();
      partial = code.inParts(
          sweep.count, int64_t(llvm::alignTo(steps + 1, sweep.unroll)), partial,
          [&](const Index &first, const Extent &count, Values totals) {
            Values zeros = llvm::map_to_vector(totals, [&](Value total) {
              return code.widen(code.constant(reduce.constant), widthOf(total));
            });
            for (auto [total, part] : llvm::zip_equal(
                     totals, take(depth, tile, sweep, first, count, zeros)))
              total = code.apply(reduce.op, {total, part});
            return totals;
          });
    }
    return partial;
  }

  /// Takes `total` steps of a sweep, from its step `start`.
  Values take(size_t depth, const Tile &tile, const Sweep &sweep,
              const Index &start, const Extent &total, const Values &partial) {
    return code.inChunks(
        total, sweep.unroll, partial,
        [&](const Index &first, int64_t count, Values values) {
          for (int64_t step : llvm::seq(count)) {
            Tile moved = tile.movedAlong(loops[depth],
                                         (start + first + step) * sweep.stride +
                                             sweep.begin);
            if (step == 0)
              prefetch(loops[depth], moved.points.front(), count);
            values = descend(depth + 1, moved, values);
          }
          return values;
        });
  }

  /// For `steps` steps of `loop`, whatever moves along no loop within that.
  void prefetch(unsigned loop, const Point &point, int64_t steps) {
    for (const Prefetch &ahead : terms.prefetches) {
      auto last = llvm::find_if(llvm::reverse(nest.order), [&](int64_t other) {
        return ahead.index.uses(other);
      });
      if (last == nest.order.rend() || *last != loop)
        continue;
      Index first = ahead.index.substitute(point).substitute(laneVariable, 0);
      for (int64_t offset = 0; offset < steps * ahead.elementsPerStep;
           offset += ahead.lineElements)
        code.prefetch(code.argument(ahead.input), first + offset);
    }
  }

  /// The side of a product that is a weight which may be read at any point.
  std::optional<unsigned> weightSide() const {
    if (!isMultiplyAdd(reduce))
      return std::nullopt;
    for (unsigned side : {0, 1})
      if (const Term *read =
              weightRead(formula, reduce.operands[1]->operands[side]))
        if (Bound{read->index, formula.inputs[read->input].elements}.decide() ==
            true)
          return side;
    return std::nullopt;
  }

  /// Takes padding as zeros, so that the points of a tile still share their
  /// weights.
  Values stepWithZeros(const Tile &tile, Values partial, unsigned side) {
    ArrayRef<const Term *> factors = reduce.operands[1]->operands;
    const Term *padded = factors[1 - side];
    std::map<Indices, Value> known;
    for (auto [point, sum] : llvm::zip_equal(tile.points, partial)) {
      Indices key = coordinatesFor(padded, point);
      for (const Bound &bound : tile.bounds)
        key.push_back(bound.index.substitute(point));
      Value &factor = known[key];
      if (!factor) {
        auto widest = std::ranges::max(llvm::map_range(key, laneCount));
        factor = terms.guarded(
            tile.bounds, point, widest,
            [&](const Point &at) { return terms.value(padded, at); },
            [&](const Point &) {
              return code.constant(code.builder.getZeroAttr(reduce.type));
            });
      }
      Value weight = terms.value(factors[side], point);
      sum = side == 1 ? code.multiplyAdd(factor, weight, sum)
                      : code.multiplyAdd(weight, factor, sum);
    }
    return partial;
  }

  Values step(const Tile &tile, Values partial) {
    if (std::optional<unsigned> side = weightSide();
        side && !tile.bounds.empty() &&
        (!nest.peel ||
         !llvm::all_of(tile.bounds, std::mem_fn(&Bound::isFixed))))
      return stepWithZeros(tile, partial, *side);
    const Term *value = reduce.operands[1];
    if (tile.bounds.empty())
      terms.hoistReductions(value, tile.points, {});
    for (auto [point, sum] : llvm::zip_equal(tile.points, partial)) {
      bool isInside = llvm::all_of(tile.bounds, [&](const Bound &bound) {
        return bound.substitute(point).decide() == true;
      });
      if (isInside && isMultiplyAdd(reduce)) {
        Value left = terms.value(value->operands[0], point);
        sum =
            code.multiplyAdd(left, terms.value(value->operands[1], point), sum);
        continue;
      }
      Value next = terms.guarded(
          tile.bounds, point, widthOf(sum),
          [&](const Point &at) { return terms.value(value, at); },
          [&](const Point &) { return code.constant(reduce.constant); });
      sum = code.apply(reduce.op, {sum, next});
    }
    return partial;
  }

  TermEmitter &terms;
  CodeBuilder &code;
  const Formula &formula;
  const Nest &nest;
  const Term &reduce;
  SmallVector<unsigned> loops;
  /// The part of the innermost loop to take, while it is taken in parts.
  std::optional<Sweep> innermost;
  /// Of a slice.
  std::optional<Extent> outermostSteps;
};

} // namespace

Values emitReduction(TermEmitter &terms, const Term &reduce,
                     ArrayRef<Point> points) {
  return ReductionEmitter(terms, reduce).run(points);
}

Values emitSlice(TermEmitter &terms, const Term &reduce, ArrayRef<Point> points,
                 const Slice &slice) {
  return ReductionEmitter(terms, reduce).run(points, slice);
}

} // namespace mlir::tw
