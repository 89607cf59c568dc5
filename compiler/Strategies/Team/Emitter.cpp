// For each reduction, every member of a team takes its turns at the steps, and
// the team combines the results in a tree through local memory. A team past the
// last task repeats it and stores nothing, so that all reach every barrier.

#include "compiler/Kernel/Outlet.h"
#include "compiler/Strategies/Team/Team.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace mlir::tw {
namespace {

/// Turns whose loads are in flight together.
constexpr int64_t unrolledTurns = 4;
/// More turns than this are taken in parts, to keep rounding errors small.
constexpr int64_t maxSerialTurns = 4096;
constexpr int64_t openPartTurns = 256;
/// Values that one member combines at a level of the tree.
constexpr int64_t fanIn = 4;

class TeamEmitter {
public:
  TeamEmitter(TermEmitter &terms, const Team &schedule, const TeamPlan &plan,
              const Index &group, const Index &item)
      : terms(terms), code(terms.code), schedule(schedule), plan(plan),
        member(plan.liesAcrossTasks ? item.floorDiv(plan.teamsInGroup)
                                    : item.mod(schedule.team)),
        team(plan.liesAcrossTasks ? item.mod(plan.teamsInGroup)
                                  : item.floorDiv(schedule.team)),
        part(group.mod(schedule.split)),
        task((group.floorDiv(schedule.split) * plan.teamsInGroup + team) *
             plan.taskWidth),
        point(terms.formula.loopCount()) {
    terms.place(
        point, plan.tasks,
        code.clamped(task + lanes(plan.taskWidth), plan.tasks.extent()));
  }

  void run(const Outlet &outlet) {
    Bound exists{task, plan.tasks.extent()};
    if (schedule.split > 1) {
      Value value = share(*plan.reductions.front());
      return code.when({exists, Bound{member, 1}},
                       [&] { outlet.store(terms, point, part, value); });
    }
    for (const Term *reduce : plan.reductions)
      terms.define(reduce, point,
                   withStart(terms, *reduce, point, share(*reduce)));
    code.when(exists, [&] {
      takeTurns(plan.outputs, {}, [&](const Point &at, const Values &) {
        terms.storeResult(at);
        return Values();
      });
    });
  }

private:
  using Turn = function_ref<Values(const Point &, const Values &)>;

  Extent turnsAlong(const Axis &axis) const {
    return axis.extent()
        .floorDiv(axis.width(plan.stepWidth))
        .ceilDiv(schedule.team * schedule.split);
  }

  /// Runs `body` at this member's positions along `axis`, for `count` of its
  /// turns.
  Values takeTurns(const Axis &axis, const Index &first, const Extent &count,
                   const Values &carried, Turn body) {
    int64_t width = axis.width(plan.stepWidth);
    return code.inChunks(
        count, unrolledTurns, carried,
        [&](const Index &start, int64_t size, Values values) {
          for (int64_t turn : llvm::seq(size)) {
            Index position = (((first + start + turn) * schedule.split + part) *
                                  schedule.team +
                              member) *
                             width;
            auto take = [&] {
              Point at = point;
              terms.place(at, axis,
                          code.within(position + lanes(width), axis.extent()));
              return body(at, values);
            };
            values = code.branch(Bound{position, axis.extent()}, take,
                                 [&] { return values; });
          }
          return values;
        });
  }

  Values takeTurns(const Axis &axis, const Values &carried, Turn body) {
    return takeTurns(axis, 0, turnsAlong(axis), carried, body);
  }

  Value addStep(const Term &reduce, const Point &at, Value sum) {
    const Term *value = reduce.operands[1];
    if (reduce.bounds.empty() && isMultiplyAdd(reduce)) {
      Value left = terms.value(value->operands[0], at);
      return code.multiplyAdd(left, terms.value(value->operands[1], at), sum);
    }
    Value next = terms.guarded(
        reduce.bounds, at, widthOf(sum),
        [&](const Point &inside) { return terms.value(value, inside); },
        [&](const Point &) { return code.constant(reduce.constant); });
    return code.apply(reduce.op, {sum, next});
  }

  /// The result of this member's steps.
  Value accumulate(const Term &reduce) {
    Axis steps(terms.formula, reduce.loops);
    int64_t width = steps.width(plan.stepWidth);
    Values identity{code.widen(code.constant(reduce.constant),
                               width * widthAt(&reduce, point))};
    auto step = [&](const Point &at, const Values &sum) {
      return Values{addStep(reduce, at, sum[0])};
    };
    Extent turns = turnsAlong(steps);
    auto addPart = [&](const Index &first, const Extent &count,
                       const Values &total) {
      return Values{code.apply(
          reduce.op,
          {total[0], takeTurns(steps, first, count, identity, step)[0]})};
    };
    Value sum =
        turns.atMost(maxSerialTurns)
            ? takeTurns(steps, identity, step)[0]
            : code.inParts(turns,
                           turns.isFixed() ? int64_t(std::sqrt(turns.fixed()))
                                           : openPartTurns,
                           identity, addPart)[0];
    if (width == 1)
      return sum;
    Value total = code.lane(sum, 0);
    for (int64_t lane = 1; lane < width; ++lane)
      total = code.apply(reduce.op, {total, code.lane(sum, lane)});
    return total;
  }

  Value combineInTree(const Term &reduce, Value own) {
    int64_t width = widthOf(own);
    Value shared = code.allocateShared(reduce.type, schedule.group * width);
    auto slot = [&](const Index &who) {
      return (plan.liesAcrossTasks ? who * plan.teamsInGroup + team
                                   : team * schedule.team + who) *
                 width +
             lanes(width);
    };
    auto gather = [&](const Index &first, int64_t count, int64_t stride) {
      Value total = code.load(shared, slot(first));
      for (int64_t next = 1; next < count; ++next)
        total = code.apply(
            reduce.op, {total, code.load(shared, slot(first + next * stride))});
      return total;
    };
    code.store(shared, slot(member), own);
    code.barrier();
    int64_t left = schedule.team;
    for (; left > fanIn; left /= fanIn) {
      int64_t stride = left / fanIn;
      code.when(Bound{member, stride}, [&] {
        code.store(shared, slot(member), gather(member, fanIn, stride));
      });
      code.barrier();
    }
    return gather(0, left, 1);
  }

  /// This assumes nothing of the subgroups' size.
  Value addInSubgroups(const Term &reduce, Value own) {
    ImplicitLocOpBuilder &b = code.builder;
    Value shared = code.allocateShared(reduce.type, schedule.group);
    Value sum = gpu::SubgroupReduceOp::create(
        b, own, gpu::AllReduceOperation::ADD, /*uniform=*/true);
    Index lane =
        code.bind(gpu::LaneIdOp::create(b, IntegerAttr()), schedule.group);
    Index subgroup =
        code.bind(gpu::SubgroupIdOp::create(b, IntegerAttr()), schedule.group);
    code.when(Bound{lane, 1}, [&] { code.store(shared, subgroup, sum); });
    code.barrier();
    auto add = [&](Value next, const Values &total) {
      return Values{code.apply(
          reduce.op,
          {total[0], code.load(shared, code.bind(next, schedule.group))})};
    };
    return code.loop(code.emit(0),
                     gpu::NumSubgroupsOp::create(b, IntegerAttr()),
                     {code.constant(reduce.constant)}, add, schedule.group)[0];
  }

  /// The result of the whole team's steps, in every member.
  Value share(const Term &reduce) {
    Value own = accumulate(reduce);
    return schedule.subgroups && isa<arith::AddFOp>(reduce.op) &&
                   reduce.type.isF32()
               ? addInSubgroups(reduce, own)
               : combineInTree(reduce, own);
  }

  TermEmitter &terms;
  CodeBuilder &code;
  const Team &schedule;
  const TeamPlan &plan;
  /// In the team; of the team in its group; of the split; and along the tasks.
  Index member;
  Index team;
  Index part;
  Index task;
  Point point;
};

} // namespace

PackedFormula Team::pack(const Formula &formula) const {
  return packConstants(formula, Nest::plain(formula, vectorLoop, vectorWidth),
                       packs ? group / team * vectorWidth : 0);
}

void Team::emit(Launches &launches) const {
  TeamPlan plan(launches.formula, *this);
  Outlet outlet(launches, *plan.reductions.back(), split);
  launches.addGroups(
      outlet.array(), plan.groups,
      [&](TermEmitter &terms, const Index &group, const Index &item) {
        TeamEmitter(terms, *this, plan, group, item).run(outlet);
      });
  outlet.finish();
}

} // namespace mlir::tw
