// A scatter that costs its updates, needs no atomics, and gives the same bits
// in every run. Updates can meet only along the loops that their place does not
// depend on, the steps, so a task takes all of those in order for a few lanes
// of the other loops. Several owners may share them: each looks at every
// target, and takes those that leave its own remainder.

#include "compiler/Formula/Axis.h"
#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Launches.h"
#include "compiler/Schedule/GpuCost.h"
#include "compiler/Schedule/Space.h"
#include "runtime/Package/Features.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {
namespace {

constexpr int64_t maxOwners = 4096;
constexpr int64_t maxBlock = 64;
/// Half the trips after which some Vulkan drivers end a loop, and the most
/// launches that are worth keeping to that.
constexpr int64_t shortLoop = tilewright::feature::shortLoopTrips / 2;
constexpr int64_t maxRounds = 64;

struct ScatterView {
  explicit ScatterView(const Formula &formula)
      : target(formula.destination->operands[0]) {
    for (unsigned loop : llvm::seq(formula.parallelLoops))
      (formula.outputIndex().uses(loop) ? lanes : steps).add(formula, loop);
  }

  /// The widest vector whose lanes have one target.
  int64_t width(int64_t limit) const {
    return lanes.loops.empty() || target->dependsOn(lanes.loops.back())
               ? 1
               : lanes.width(limit);
  }

  const Term *target;
  Axis lanes;
  Axis steps;
};

struct Scatter : StrategyOf<Scatter> {
  int64_t vectorWidth = 1;
  /// The vectors that a task updates at each step.
  int64_t block = 1;
  int64_t owners = 1;
  /// Steps in one round of the loop, whose targets can be fetched together.
  int64_t unroll = 1;
  /// Launches, which take the steps in turn.
  int64_t rounds = 1;

  StringRef name() const override { return "scatter"; }

  Knobs knobs() override {
    return {
        Knob{"vector_width", &vectorWidth, Knob::PowerOfTwo}.within(1, 16),
        Knob{"block", &block, Knob::Size}.within(1, maxBlock),
        Knob{"unroll", &unroll, Knob::PowerOfTwo}.within(1, 8),
        Knob{"group", &group, Knob::Size}.outer().onlyForCpu(false),
        Knob{"owners", &owners, Knob::PowerOfTwo}
            .within(1, maxOwners)
            .weighing(0.1)
            .outer(),
        Knob{"rounds", &rounds, Knob::Size}
            .within(1, maxRounds)
            .outer()
            .onlyForCpu(false),
    };
  }

  Flaw findFlaw(const Formula &formula) const override {
    if (!formula.scatters())
      return "expected a scatter";
    ScatterView view(formula);
    if (view.width(vectorWidth) != vectorWidth)
      return "expected whole vectors, each with one target";
    if (block * vectorWidth > view.lanes.size() || rounds > view.steps.size())
      return "expected no larger a block, and no more rounds, than the updates "
             "fill";
    return std::nullopt;
  }

  bool fits(const Formula &, const Profile &profile) const override {
    return group == 1 || !profile.isHost();
  }
  Standing standing(const Profile &) const override {
    return Standing::Preferred;
  }
  size_t shape() const override {
    return llvm::hash_combine(name(), vectorWidth, block);
  }

  Extent blocks(const ScatterView &view) const {
    return view.lanes.extent().ceilDiv(block * vectorWidth);
  }

  Schedules candidates(const ScheduleSpace &space, size_t) const override {
    const auto &[formula, profile] = space;
    Schedules all;
    if (!formula.scatters())
      return all;
    ScatterView view(formula);
    Scatter s;
    s.vectorWidth = view.width(profile.vectorWidth);
    s.group = profile.isCpu() ? 1 : std::min<int64_t>(profile.maxGroupSize, 64);
    if (profile.isVulkan() &&
        !profile.has(tilewright::feature::vulkanLongLoops))
      s.rounds = std::min(llvm::divideCeilSigned(view.steps.size(), shortLoop),
                          maxRounds);
    int64_t vectors = view.lanes.size() / s.vectorWidth;
    for (int64_t size : powersOfTwo(1, profile.isCpu() ? maxBlock : 1, vectors))
      for (int64_t count : powersOfTwo(1, maxOwners, view.steps.size())) {
        s.block = std::min(size, vectors);
        s.owners = count;
        all.emplace_back(s);
      }
    return all;
  }

  double estimate(const Formula &formula,
                  const Profile &profile) const override {
    constexpr double lineBytes = 64;
    constexpr double missCycles = 40;
    constexpr double cachedLatency = 30;
    ScatterView view(formula);
    double steps = view.steps.size();
    double tasks = owners * parts(view.lanes.size(), block * vectorWidth);
    double bytes = block * vectorWidth * storageBytes(formula.result->type);
    if (profile.isCpu()) {
      // Lanes with targets of their own lie in lines of their own. Tasks that
      // write to one line take it from each other, and an owner's branch is
      // hard to predict.
      bool areApart = view.width(2) == 1 && view.lanes.moves(view.target);
      double lines = areApart ? block : parts(bytes, lineBytes);
      double sharing = bytes < lineBytes && !areApart && tasks > 1 ? 3 : 1;
      double task = steps * (owners == 1 ? 2 : 8) * (areApart ? block : 1) +
                    steps / owners * (block + lines * missCycles * sharing);
      return parts(tasks, profile.computeUnits) * (task + missCycles);
    }
    // A subgroup waits for memory whenever one of its owners does.
    double together = parts(profile.subgroupSize * owners, tasks);
    double turns = steps * block * std::min(together / owners, 1.0);
    GpuWork work(formula, profile, group, noLoop, false);
    work.groups = parts(tasks, work.group);
    work.slots = 8 * steps * block;
    work.roundTrips =
        steps * block * cachedLatency / GpuWork::loadLatency + 2 * turns;
    work.addAccesses(formula.result->type, 3 * turns, vectorWidth, vectorWidth);
    return work.cycles() + (rounds - 1) * work.streaming(1, 1, 1);
  }

  PackedFormula pack(const Formula &formula) const override {
    return packConstants(formula, Nest::plain(formula), 0);
  }

  void update(TermEmitter &terms, const Point &point,
              const Index &owner) const {
    CodeBuilder &code = terms.code;
    const Term &place = *terms.formula.destination;
    auto [extent, stride] = place.lookups.front();
    Value target = terms.indexValue(place.operands[0], point);
    auto is = [&](arith::CmpIPredicate test, const Extent &edge) {
      return arith::CmpIOp::create(code.builder, test, target, code.emit(edge));
    };
    Value isNatural = is(arith::CmpIPredicate::sge, 0);
    code.when(arith::AndIOp::create(code.builder, isNatural,
                                    is(arith::CmpIPredicate::slt, extent)),
              [&] {
                Index row = code.bind(target, extent);
                code.when(Bound{row.mod(owners) - owner, 1}, [&] {
                  Value output = code.argument(terms.formula.outputArray());
                  Index at = place.index.substitute(point) + row * stride;
                  terms.define(&place, point, code.load(output, at));
                  code.store(output, at,
                             terms.value(terms.formula.result, point));
                });
              });
  }

  /// For `count` steps from `first`.
  void emitTask(TermEmitter &terms, const Index &task, const Extent &first,
                const Extent &count) const {
    CodeBuilder &code = terms.code;
    ScatterView view(terms.formula);

    Point point(terms.formula.loopCount());
    auto take = [&](const Index &step) {
      terms.place(point, view.steps, step + first);
      code.forEach(block, [&](const Index &vector) {
        Index start = (task.mod(blocks(view)) * block + vector) * vectorWidth;
        code.when(Bound{start, view.lanes.extent()}, [&] {
          terms.place(
              point, view.lanes,
              code.within(start + lanes(vectorWidth), view.lanes.extent()));
          update(terms, point, task.floorDiv(blocks(view)));
        });
      });
    };
    code.inChunks(count, unroll, {},
                  [&](const Index &start, int64_t steps, const Values &) {
                    for (int64_t step : llvm::seq(steps))
                      take(start + step);
                    return Values();
                  });
  }

  void emit(Launches &launches) const override {
    ScatterView view(launches.formula);
    Extent steps = view.steps.extent();
    Extent share = steps.ceilDiv(rounds);
    for (int64_t round : llvm::seq(rounds))
      if (Extent first = share * round; !steps.atMost(first))
        launches.addTasks(
            launches.output(), blocks(view) * owners,
            [&](TermEmitter &terms, const Index &task) {
              emitTask(terms, task, first,
                       Extent::min(share, Extent::max(steps - first, 0)));
            });
  }
};

} // namespace

Schedule makeScatter() { return Scatter(); }

} // namespace mlir::tw
