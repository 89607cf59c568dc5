// Finds the reductions that a team can share.

#include "compiler/Schedule/Team.h"

#include "compiler/Formula/Scalar.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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

TeamPlan::TeamPlan(const Formula &formula, const Schedule &schedule)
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
  if (schedule.vectorLoop != Schedule::noLoop)
    axisOf(schedule.vectorLoop).add(formula, schedule.vectorLoop);
  liesAcrossTasks = llvm::is_contained(tasks.loops, schedule.vectorLoop);
  if (liesAcrossTasks)
    taskWidth = tasks.width(schedule.vectorWidth);
  else
    stepWidth = schedule.vectorWidth;
  groups = llvm::divideCeilSigned(tasks.size() / taskWidth, teamsInGroup) *
           schedule.split;
  for (const Term *reduce : reductions)
    localBytes +=
        schedule.group * taskWidth * int64_t(storageBytes(reduce->type));
}

std::optional<std::string> findTeamFlaw(const Formula &formula,
                                        const Schedule &schedule) {
  if (schedule.group % schedule.team != 0 || !schedule.matrix.empty() ||
      schedule.winograd != 0)
    return "expected whole teams in a group, and no matrix unit or Winograd";
  TeamPlan plan(formula, schedule);
  if (plan.reductions.empty() || findAttention(formula))
    return "expected a reduction for a team to share";
  if (schedule.split > 1 &&
      (plan.reductions.size() != 1 || !plan.outputs.loops.empty() ||
       plan.reductions[0]->type.isIndex()))
    return "expected one reduction for each output, to split";
  if (schedule.subgroups &&
      (plan.teamsInGroup != 1 || plan.taskWidth != 1 ||
       llvm::none_of(plan.reductions, [](const Term *reduce) {
         return isa<arith::AddFOp>(reduce->op) && reduce->type.isF32();
       })))
    return "expected a sum of f32 that a whole group shares, for subgroups";
  return std::nullopt;
}

} // namespace mlir::tw
