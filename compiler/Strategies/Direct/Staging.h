// The choices that keep a product's operands in the caches: `slice`,
// `stageVectors` and `stageRows`.

#pragma once

#include "compiler/Strategies/Direct/Direct.h"

namespace mlir::tw {

/// How a task keeps a copy of one factor in private memory: a panel for each of
/// its register tiles along `spanned`.
struct StagePlan {
  StagePlan(const Formula &formula, const Direct &schedule,
            const Product &product, const Term *factor);

  const Term *factor;
  /// How many of the task's loops enclose the copying.
  size_t depth = 0;
  /// The factor's parallel loops, with the vector loop last; and those of them
  /// that do not enclose the copying, with the most tiles that a task has.
  SmallVector<unsigned> parallel;
  SmallVector<unsigned> spanned;
  SmallVector<int64_t> tiles;
  /// The factor's reduction loops as nested, and their extents in one slice.
  SmallVector<unsigned> steps;
  SmallVector<int64_t> stepExtents;
  /// Within a panel: from one step to the next, and from one element of the
  /// register tile to the next.
  int64_t stepStride = 1;
  int64_t elementStride = 1;
  int64_t panelElements = 0;

  int64_t elements() const {
    return panelElements * ShapedType::getNumElements(tiles);
  }
};

/// One for each factor that `schedule` stages.
SmallVector<StagePlan, 2> planStages(const Formula &formula,
                                     const Direct &schedule);

/// The reads under an attention's scores that are copied to private memory
/// first: those that every key repeats, and that vectors would have to gather.
SmallVector<const Term *>
stagedReads(const Formula &formula, const Direct &schedule, const Term &attend);

/// Why `schedule` cannot slice or stage `formula` as it asks.
Flaw findStagingFlaw(const Formula &formula, const Direct &schedule);

} // namespace mlir::tw
