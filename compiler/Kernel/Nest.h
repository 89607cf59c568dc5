// How one work-item runs the loops that are left to it.

#pragma once

#include "compiler/Formula/Formula.h"

namespace mlir::tw {

/// With `peel`, a reduction loop of up to this many steps is cut wherever the
/// points that it concerns change, if that makes no more than `maxCuts` parts.
constexpr int64_t maxCutExtent = 64;
constexpr int64_t maxCuts = 8;

struct Nest {
  /// The parallel loop whose consecutive elements are the lanes of vectors. A
  /// reduction that does not vary along it uses its own innermost loop instead.
  int64_t vectorLoop = noLoop;
  /// A tile that is no multiple of this ends in narrower vectors.
  int64_t vectorWidth = 1;
  /// For each parallel loop, the most elements of a register tile. For each
  /// reduction loop, how many steps are unrolled; for an attention's keys, how
  /// many share a register tile.
  SmallVector<int64_t> tile;
  /// Outermost first. Reduction loops lie inside parallel ones wherever they
  /// stand.
  SmallVector<int64_t> order;
  /// Whether tiles at borders get code of their own, so that the others need
  /// not test bounds.
  bool peel = false;

  /// Every loop in its own order, and none tiled or unrolled.
  static Nest plain(const Formula &formula, int64_t vectorLoop = noLoop,
                    int64_t vectorWidth = 1) {
    return {vectorLoop, vectorWidth,
            SmallVector<int64_t>(formula.loopCount(), 1),
            llvm::to_vector(llvm::seq<int64_t>(formula.loopCount()))};
  }

  /// `loops` in nesting order.
  SmallVector<unsigned> nested(ArrayRef<unsigned> loops) const {
    return SmallVector<unsigned>(llvm::make_filter_range(
        order, [&](int64_t loop) { return llvm::is_contained(loops, loop); }));
  }

  /// The widths of the vectors, or the ones, that `size` elements along `loop`
  /// are computed in.
  SmallVector<int64_t> pieces(unsigned loop, int64_t size) const {
    SmallVector<int64_t> widths;
    for (int64_t width = loop == vectorLoop ? vectorWidth : 1; size > 0;
         width /= 2) {
      widths.append(size / width, width);
      size %= width;
    }
    return widths;
  }

  /// Whether `reduce` makes vectors of its innermost loop.
  bool vectorisesWithin(const Formula &formula, const Term &reduce) const {
    if (vectorWidth == 1 || reduce.loops.empty() ||
        reduce.dependsOn(vectorLoop))
      return false;
    unsigned innermost = nested(reduce.loops).back();
    return (formula.isOpen(innermost) ||
            formula.size(innermost) >= vectorWidth) &&
           llvm::none_of(reduce.bounds, [&](const Bound &bound) {
             return bound.index.uses(innermost);
           });
  }
};

} // namespace mlir::tw
