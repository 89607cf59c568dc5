// Several of a formula's loops, counted through as one.

#pragma once

#include "compiler/Formula/Formula.h"

#include <numeric>

namespace mlir::tw {

struct Axis {
  Axis() = default;
  /// The last of `members` varies fastest.
  Axis(const Formula &formula, ArrayRef<unsigned> members) {
    for (unsigned loop : members)
      add(formula, loop);
  }

  void add(const Formula &formula, unsigned loop) {
    loops.push_back(loop);
    extents.push_back(formula.extents[loop]);
  }

  Extent extent() const { return productOf(extents); }
  /// The typical extent.
  int64_t size() const { return std::max<int64_t>(extent().typical(), 1); }
  /// What a vector must divide: the extent of the innermost loop, or what is
  /// known to divide that.
  int64_t run() const {
    return extents.empty() ? 1 : extents.back().knownDivisor();
  }
  /// The widest vector, of up to `limit` lanes, that does.
  int64_t width(int64_t limit) const { return std::gcd(run(), limit); }

  bool moves(const Index &index) const {
    return llvm::any_of(loops, [&](unsigned loop) { return index.uses(loop); });
  }
  bool moves(const Term *term) const {
    return llvm::any_of(loops,
                        [&](unsigned loop) { return term->dependsOn(loop); });
  }

  SmallVector<unsigned> loops;
  Shape extents;
};

} // namespace mlir::tw
