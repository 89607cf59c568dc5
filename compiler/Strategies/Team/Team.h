// A team of work-items shares each task. Its members take
// turns at the steps of each reduction, combine what they have, and then take
// turns at the outputs. This suits long rows, and sums with few outputs.

#pragma once

#include "compiler/Formula/Axis.h"
#include "compiler/Schedule/Space.h"

namespace mlir::tw {

struct Team : StrategyOf<Team> {
  /// These are as in Direct.
  int64_t vectorLoop = noLoop;
  int64_t vectorWidth = 1;
  bool packs = false;
  /// Work-items that share each task's reductions.
  int64_t team = 1;
  /// Whether they add up within their subgroups first.
  bool subgroups = false;
  /// Work-groups that share each sum. A second launch adds their parts.
  int64_t split = 1;

  StringRef name() const override { return "team"; }
  Knobs knobs() override;
  Flaw findFlaw(const Formula &formula) const override;
  bool fits(const Formula &formula, const Profile &profile) const override;
  Standing standing(const Profile &profile) const override;
  Schedules candidates(const ScheduleSpace &space, size_t count) const override;
  /// Where a team suits, it is among the promising ones.
  Schedules openings(const ScheduleSpace &, const Schedules &) const override {
    return {};
  }
  void tidy(const ScheduleSpace &) override { group = std::max(group, team); }
  double estimate(const Formula &formula,
                  const Profile &profile) const override;
  size_t shape() const override {
    return llvm::hash_combine(name(), vectorLoop == noLoop, vectorWidth);
  }
  PackedFormula pack(const Formula &formula) const override;
  void emit(Launches &launches) const override;
};

struct TeamPlan {
  TeamPlan(const Formula &formula, const Team &schedule);

  /// The reductions that a team shares, operands first.
  SmallVector<const Term *> reductions;
  /// The parallel loops that they depend on, and the others.
  Axis tasks;
  Axis outputs;
  /// Whether neighbouring work-items have neighbouring tasks, as they do when
  /// the vector loop is the innermost of `tasks`. Otherwise they have
  /// neighbouring steps of one.
  bool liesAcrossTasks = false;
  /// The lanes of a task; and the most of a step or an output.
  int64_t taskWidth = 1;
  int64_t stepWidth = 1;
  int64_t teamsInGroup = 1;
  Extent groups = 1;
  int64_t localBytes = 0;
};

} // namespace mlir::tw
