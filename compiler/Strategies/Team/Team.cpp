// The reductions that a team can share, the knobs, and what their settings
// cost.

#include "compiler/Strategies/Team/Team.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Packing.h"
#include "compiler/Schedule/GpuCost.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

namespace mlir::tw {
namespace {

/// Every member must reach a shared reduction, so none lies under a condition.
void collectShared(const Formula &formula, const Term *term,
                   llvm::SmallPtrSetImpl<const Term *> &seen,
                   SmallVector<const Term *> &shared) {
  if (term->kind == Term::Kind::Guard || !seen.insert(term).second)
    return;
  if (term->bounds.empty())
    for (const Term *operand : term->operands)
      collectShared(formula, operand, seen, shared);
  if (term->kind == Term::Kind::Reduce && !term->loops.empty() &&
      (term->freeLoops.empty() ||
       term->freeLoops.back() < formula.parallelLoops))
    shared.push_back(term);
}

} // namespace

TeamPlan::TeamPlan(const Formula &formula, const Team &schedule)
    : teamsInGroup(std::max<int64_t>(schedule.group / schedule.team, 1)) {
  llvm::SmallPtrSet<const Term *, 16> seen;
  collectShared(formula, formula.result, seen, reductions);
  auto axisOf = [&](unsigned loop) -> Axis & {
    return llvm::any_of(
               reductions,
               [&](const Term *reduce) { return reduce->dependsOn(loop); })
               ? tasks
               : outputs;
  };
  for (unsigned loop : llvm::seq(formula.parallelLoops))
    if (loop != schedule.vectorLoop)
      axisOf(loop).add(formula, loop);
  if (schedule.vectorLoop != noLoop)
    axisOf(schedule.vectorLoop).add(formula, schedule.vectorLoop);
  liesAcrossTasks = llvm::is_contained(tasks.loops, schedule.vectorLoop);
  if (liesAcrossTasks)
    taskWidth = tasks.width(schedule.vectorWidth);
  else
    stepWidth = schedule.vectorWidth;
  groups =
      tasks.extent().floorDiv(taskWidth).ceilDiv(teamsInGroup) * schedule.split;
  for (const Term *reduce : reductions)
    localBytes +=
        schedule.group * taskWidth * int64_t(storageBytes(reduce->type));
}

Schedule makeTeam() { return Team(); }

Knobs Team::knobs() {
  return {
      Knob{"vector_loop", &vectorLoop, Knob::VectorLoop},
      Knob{"vector_width", &vectorWidth, Knob::PowerOfTwo}.within(1, 16),
      Knob{"group", &group, Knob::Size}.outer(),
      Knob{"pack", &packs}.weighing(0.03),
      Knob{"team", &team, Knob::PowerOfTwo},
      Knob{"subgroups", &subgroups}.weighing(0.02),
      Knob{"split", &split, Knob::Size}.within(1, maxSplit).outer(),
  };
}

Flaw Team::findFlaw(const Formula &formula) const {
  if (team == 1 || group % team != 0)
    return "expected whole teams, of two or more, in a group";
  if (Flaw flaw = findVectorFlaw(formula, vectorLoop, packs))
    return flaw;
  TeamPlan plan(formula, *this);
  if (plan.reductions.empty() || findAttention(formula))
    return "expected a reduction for a team to share";
  if (split > 1 &&
      (plan.reductions.size() != 1 || !plan.outputs.loops.empty() ||
       plan.reductions[0]->type.isIndex()))
    return "expected one reduction for each output, to split";
  if (subgroups && (plan.teamsInGroup != 1 || plan.taskWidth != 1 ||
                    llvm::none_of(plan.reductions, [](const Term *reduce) {
                      return isa<arith::AddFOp>(reduce->op) &&
                             reduce->type.isF32();
                    })))
    return "expected a sum of f32 that a whole group shares, for subgroups";
  return std::nullopt;
}

bool Team::fits(const Formula &formula, const Profile &profile) const {
  return !profile.isHost() &&
         TeamPlan(formula, *this).localBytes <= profile.localMemoryBytes &&
         (!subgroups || !profile.subgroupFeature().empty());
}

/// A long sum with few outputs needs a team even where local memory is slow.
Standing Team::standing(const Profile &profile) const {
  return profile.isCpu() ||
                 (profile.family == Family::GpuDirect && profile.keepsToFamily)
             ? Standing::Searched
             : Standing::Ordinary;
}

Schedules Team::candidates(const ScheduleSpace &space, size_t) const {
  const auto &[formula, profile] = space;
  Schedules all;
  Team s;
  s.vectorWidth = profile.vectorWidth;
  int64_t steps = 0;
  for (const Term *reduce : TeamPlan(formula, s).reductions)
    steps = std::max(steps, formula.pointCount(reduce->loops));
  auto addSplits = [&] {
    s.split = 1;
    for (int64_t parts :
         splitsFor(profile, s.group, TeamPlan(formula, s).groups.typical(),
                   steps / s.team + 1, INT64_MAX / 2))
      if (s.split = parts; space.contains(s))
        all.emplace_back(s);
  };
  // Vectors along any other loop would scatter the output.
  for (int64_t loop : {noLoop, int64_t(formula.parallelLoops) - 1}) {
    s.vectorLoop = loop;
    s.packs = !packableReads(formula, loop).empty();
    for (int64_t size :
         powersOfTwo(std::min<int64_t>(
                         64, std::bit_floor(uint64_t(profile.maxGroupSize))),
                     profile.maxGroupSize, INT32_MAX))
      for (int64_t members : steps == 0 ? Sizes() : powersOfTwo(2, size, steps))
        for (bool addsInSubgroups : {false, true}) {
          std::tie(s.group, s.team, s.subgroups) =
              std::tuple(size, members, addsInSubgroups);
          addSplits();
        }
  }
  return all;
}

double Team::estimate(const Formula &formula, const Profile &profile) const {
  TeamPlan plan(formula, *this);
  GpuWork work(formula, profile, group, vectorLoop, packs);
  work.groups = double(plan.groups.typical());
  work.slots = 16;
  auto addTurns = [&](const Axis &axis, const Term *root) {
    double width =
        plan.liesAcrossTasks ? plan.taskWidth : axis.width(plan.stepWidth);
    double turns =
        parts(double(axis.size()) / axis.width(plan.stepWidth), team * split);
    int64_t lanes = plan.liesAcrossTasks ? vectorLoop
                    : axis.loops.empty() ? noLoop
                                         : int64_t(axis.loops.back());
    bool isSideBySide = !plan.liesAcrossTasks || plan.teamsInGroup > 1;
    for (const Term *term : termsUnder(root))
      if (axis.moves(term))
        work.addTerm(term, turns, lanes, width, lanes,
                     isSideBySide ? width : GpuWork::lineBytes);
    work.roundTrips += parts(turns, 4);
    work.slots += turns * (width + 2);
  };
  for (const Term *reduce : plan.reductions) {
    addTurns(Axis(formula, reduce->loops), reduce->operands[1]);
    double levels = subgroups ? 1 : parts(std::log2(team), 2);
    work.slots += levels * (GpuWork::barrierSlots +
                            5 * plan.taskWidth * work.sharedSlots());
  }
  addTurns(plan.outputs, formula.result);
  // Too short a row of tasks wastes most of each line.
  if (plan.liesAcrossTasks)
    work.bytes *= std::max(1.0, GpuWork::lineBytes /
                                    (4.0 * plan.taskWidth * plan.teamsInGroup));
  work.registers = 8.0 * vectorWidth;
  return work.cycles(double(plan.localBytes)) + work.combining(split);
}

} // namespace mlir::tw
