// Each work-item reads global memory by itself. The parallel loops are cut into
// register tiles, whose elements it computes together, sharing loads. A task,
// which is one work-item's share, is a block of such tiles.

#pragma once

#include "compiler/Kernel/Nest.h"
#include "compiler/Schedule/Space.h"

namespace mlir::tw {

struct Direct : StrategyOf<Direct>, Nest {
  /// For each parallel loop, the most register tiles of a task.
  Sizes block;
  /// How the parallel loops number the tasks, slowest first.
  Sizes taskOrder;
  /// Whether a reduction's constant operands are rearranged, at load, into the
  /// order in which tiles read them.
  bool packs = false;
  /// Whether weights in f16 or bf16 become f32 as they are packed, which takes
  /// twice the memory and spares the innermost loop their conversion.
  bool widens = false;
  /// Whether packed operands, and the sums of earlier slices, are fetched into
  /// the cache ahead of their use.
  bool prefetch = false;
  /// If not zero, all a task's tiles take this many steps of the outermost
  /// reduction loop before any takes more.
  int64_t slice = 0;
  /// Whether a task first copies, into the order in which its tiles read it,
  /// the factor of a product that varies along the vector loop; and the other.
  bool stageVectors = false;
  bool stageRows = false;

  Direct() = default;
  /// One scalar a task.
  explicit Direct(const Formula &formula);

  StringRef name() const override { return "direct"; }
  Knobs knobs() override;
  Flaw findFlaw(const Formula &formula) const override;
  bool fits(const Formula &formula, const Profile &profile) const override;
  Standing standing(const Profile &) const override {
    return Standing::Ordinary;
  }
  Schedules candidates(const ScheduleSpace &space, size_t count) const override;
  Schedules openings(const ScheduleSpace &space,
                     const Schedules &promising) const override;
  Schedules changes(const ScheduleSpace &space) const override;
  void tidy(const ScheduleSpace &space) override;
  Schedules adapted(const ScheduleSpace &space,
                    const Formula &madeFor) const override;
  Schedules withPanels(const ScheduleSpace &space,
                       int64_t width) const override;
  double estimate(const Formula &formula,
                  const Profile &profile) const override;
  SmallVector<Measure> measures(const Formula &formula) const override;
  size_t shape() const override;
  PackedFormula pack(const Formula &formula) const override;
  void emit(Launches &launches) const override;

  double cpuCycles(const Formula &formula, const Profile &profile) const;
  double gpuCycles(const Formula &formula, const Profile &profile) const;
  bool slicesOrStages() const {
    return slice != 0 || stageVectors || stageRows;
  }
  /// The outermost reduction loop, or else `noLoop`.
  int64_t outermostStep() const;
};

} // namespace mlir::tw
