// Cuts a loop at the seams of concatenations, tiles each part, and sets apart
// the tiles whose windows reach into padding.

#include "compiler/Strategies/Direct/Tiling.h"

namespace mlir::tw {
namespace {

constexpr int64_t shortRow = 128;
/// Past this many tiles with code of their own, the rest test their bounds.
constexpr int64_t maxPeeledTiles = 4;

/// Of the terms in a kernel's code, by an estimate that errs on the high side.
constexpr double maxEmittedTerms = 1 << 19;
/// A branch and its test cost a compiler as much as this many.
constexpr double termsInBranch = 32;

struct LoopBounds {
  /// The elements at which a bound on this loop alone changes its answer.
  SmallVector<int64_t> seams;
  /// The bounds that also depend on other loops.
  SmallVector<Bound> windows;
};

LoopBounds findBounds(const Formula &formula, const Direct &schedule,
                      unsigned loop) {
  LoopBounds found{{0, formula.size(loop)}};
  if (!schedule.peel)
    return found;
  // Packed operands are laid out for evenly spaced tiles.
  bool mayCut = !schedule.packs || loop != schedule.vectorLoop;
  for (const Term *term : termsUnder(formula.result))
    for (const Bound &bound : term->bounds) {
      int64_t stride = bound.index.typicalStride(loop);
      if (stride == 0)
        continue;
      if (!bound.isFixed())
        continue;
      if (!mayCut || bound.index.summands().size() > 1) {
        found.windows.push_back(bound);
        continue;
      }
      for (int64_t edge : {int64_t(0), bound.limit.fixed()}) {
        int64_t distance = edge - bound.index.constant().fixed();
        int64_t seam = stride > 0
                           ? llvm::divideCeilSigned(distance, stride)
                           : llvm::divideFloorSigned(distance, stride) + 1;
        found.seams.push_back(std::clamp<int64_t>(seam, 0, formula.size(loop)));
      }
    }
  llvm::sort(found.seams);
  found.seams.erase(llvm::unique(found.seams), found.seams.end());
  return found;
}

class Tiler {
public:
  Tiler(unsigned loop, ArrayRef<Bound> windows)
      : loop(loop), windows(windows) {}

  /// Adds `count` tiles of `size` after those so far.
  void add(int64_t count, int64_t size) {
    while (count > 0 && size > 0) {
      int64_t taken = size == 1 ? count : countAlike(count, size);
      runs.push_back({tiles, position, taken, size});
      tiles += taken;
      position += taken * size;
      count -= taken;
    }
  }

  Runs runs;

private:
  bool isSettled(int64_t elements) const {
    Index span = Index::variable(loop, elements) + position;
    return llvm::all_of(windows, [&](const Bound &bound) {
      return Bound{bound.index.substitute(loop, span), bound.limit}
          .decide()
          .has_value();
    });
  }

  /// How many of the next tiles go into one run.
  int64_t countAlike(int64_t count, int64_t size) {
    if (!isSettled(size))
      return peeled++ < maxPeeledTiles ? 1 : count;
    auto counts = llvm::seq_inclusive<int64_t>(1, count);
    return llvm::partition_point(
               counts, [&](int64_t taken) { return isSettled(taken * size); }) -
           counts.begin();
  }

  unsigned loop;
  ArrayRef<Bound> windows;
  int64_t tiles = 0;
  int64_t position = 0;
  int64_t peeled = 0;
};

} // namespace

SmallVector<unsigned> loopsWithinRows(const Formula &formula) {
  if (const Term *attend = findAttention(formula))
    return columnLoops(*attend);
  auto reductions = termsUnder(formula.result, Term::Kind::Reduce);
  return llvm::filter_to_vector<12>(
      llvm::to_vector(llvm::seq(formula.parallelLoops)), [&](unsigned loop) {
        return llvm::any_of(reductions, [&](const Term *reduce) {
          return !reduce->dependsOn(loop) &&
                 !formula.points(reduce->loops).atMost(shortRow) &&
                 formula.size(loop) <= formula.pointCount(reduce->loops) &&
                 !isContraction(*reduce);
        });
      });
}

OpenTiling::OpenTiling(const Formula &formula, const Direct &schedule,
                       unsigned loop)
    : size(schedule.tile[loop]) {
  if (size == 1)
    return;
  auto isWindow = [&](const Bound &bound) {
    return bound.index.isLinear() && bound.index.uses(loop) &&
           bound.index.stride(loop)->isFixed() &&
           llvm::none_of(llvm::seq(formula.parallelLoops), [&](unsigned other) {
             return other != loop && bound.index.uses(other);
           });
  };
  for (const Term *term : termsUnder(formula.result))
    if (schedule.peel && (term->kind != Term::Kind::Guard ||
                          term->operands[1]->kind == Term::Kind::Constant))
      llvm::copy_if(term->bounds, std::back_inserter(windows), isWindow);
  int64_t divisor = formula.extents[loop].knownDivisor();
  if (windows.empty() && divisor % size == 0)
    return;
  if (loop != schedule.vectorLoop) {
    int64_t half = (size + 1) / 2;
    if (!windows.empty() || half + 1 < size)
      edges.push_back({size, divisor % size != 0});
    if (divisor % size != 0)
      edges.push_back({half, half > 1});
    return;
  }
  int64_t width = schedule.pieces(loop, size).front();
  bool mayPassEnd = divisor % width != 0 || size % width != 0;
  // A clamped vector is read a lane at a time, which matters little to an
  // attention: it reads its rows only once.
  if (!mayPassEnd || (width < size && !findAttention(formula)))
    edges.push_back({width, false});
  if (mayPassEnd)
    edges.push_back({width, true});
}

Runs tileLoop(const Formula &formula, const Direct &schedule, unsigned loop) {
  LoopBounds bounds = findBounds(formula, schedule, loop);
  Tiler tiler(loop, bounds.windows);
  int64_t size = schedule.tile[loop];
  for (auto [start, end] :
       llvm::zip(bounds.seams, llvm::drop_begin(bounds.seams))) {
    int64_t extent = end - start;
    if (loop == schedule.vectorLoop) {
      tiler.add(extent / size, size);
      tiler.add(1, extent % size);
      continue;
    }
    int64_t count = llvm::divideCeilSigned(extent, size);
    tiler.add(extent % count, extent / count + 1);
    tiler.add(count - extent % count, extent / count);
  }
  return tiler.runs;
}

double emittedPoints(const Formula &formula, const Direct &schedule) {
  double points = 1;
  for (unsigned loop : llvm::seq(formula.parallelLoops)) {
    size_t pieces = 0;
    auto count = [&](int64_t size) {
      pieces += schedule.pieces(loop, size).size();
    };
    if (formula.isOpen(loop)) {
      OpenTiling open(formula, schedule, loop);
      count(open.size);
      for (const OpenTiling::Edge &edge : open.edges)
        count(edge.size);
    } else {
      for (const Run &run : tileLoop(formula, schedule, loop))
        count(run.size);
    }
    points *= pieces;
  }
  return points;
}

bool hasBoundedCode(const Formula &formula, const Direct &schedule) {
  SmallVector<const Term *> terms = termsUnder(formula.result);
  auto isTested = [&](int64_t loop) {
    return llvm::any_of(terms, [&](const Term *term) {
      return llvm::any_of(term->bounds, [&](const Bound &bound) {
        return bound.index.uses(loop);
      });
    });
  };

  auto each = double(terms.size());
  for (const Term *reduce : loopOwnersUnder(formula.result)) {
    auto steps = double(termsUnder(reduce->operands[1]).size());
    for (unsigned loop : reduce->loops) {
      int64_t extent = formula.size(loop);
      int64_t parts = schedule.peel && extent <= maxCutExtent && isTested(loop)
                          ? maxCuts
                          : 1;
      steps *= formula.isOpen(loop)
                   ? 2 * (schedule.tile[loop] + 1)
                   : std::min(extent, parts * (2 * schedule.tile[loop] - 1));
    }
    each += steps;
  }
  // Each lane tests such a bound for itself.
  if (schedule.vectorLoop != noLoop && isTested(schedule.vectorLoop))
    each *= termsInBranch * schedule.vectorWidth;
  return emittedPoints(formula, schedule) * each <= maxEmittedTerms;
}

} // namespace mlir::tw
