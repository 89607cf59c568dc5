// Each strategy counts what one work-item of a launch does. The launch is then
// bound by the slowest of issuing those instructions, waiting for their loads
// with only so many groups resident, and moving their bytes. The constants are
// round figures for desktop GPUs, and have not been fitted to one.

#include "compiler/Schedule/GpuCost.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Schedule/GroupTile.h"
#include "compiler/Schedule/Team.h"
#include "compiler/Schedule/Winograd.h"

#include <cmath>

namespace mlir::tw {
namespace {

constexpr double launchCycles = 7000;
constexpr double loadLatency = 400;
/// Between the instructions of a subgroup that runs alone.
constexpr double issueLatency = 2;
constexpr double bytesPerUnitCycle = 24;
constexpr double lineBytes = 128;
/// Slots, of which a multiply-add takes one: for each line that a subgroup's
/// access touches, for a value from local memory, and for a barrier.
constexpr double lineSlots = 4;
constexpr double localSlots = 1;
constexpr double barrierSlots = 16;
/// For working out the address of an access to global memory.
constexpr double addressSlots = 2;
/// For each value that an emulated lane loads.
constexpr double emulatedLoadSlots = 10;
/// For addresses, counters and bounds.
constexpr double spareRegisters = 22;
/// The time is multiplied by this for spilling, or for a compute unit under a
/// quarter full.
constexpr double starvation = 4;

double parts(double total, double size) { return std::ceil(total / size); }

/// One launch. All but `groups` is for one work-item.
struct Work {
  double groups = 1;
  double slots = 0;
  /// Loads that must wait for each other.
  double roundTrips = 1;
  /// From beyond the nearest cache.
  double bytes = 0;
  double registers = 0;
};

class GpuEstimator {
public:
  GpuEstimator(const Formula &formula, const Schedule &schedule,
               const Profile &profile)
      : formula(formula), schedule(schedule), profile(profile),
        group(double(schedule.group)),
        isEmulated(profile.has(Quirk::EmulatedLanes)),
        isOnCpu(profile.kind == tilewright::format::DeviceKind::Cpu) {
    if (schedule.pack)
      packed = packableReads(formula, schedule.vectorLoop);
  }

  double total() const {
    double outputs = ShapedType::getNumElements(formula.parallelExtents());
    double combining = schedule.split == 1 ? 0
                                           : stream(outputs, schedule.split + 1,
                                                    schedule.split);
    if (schedule.isTeamwork())
      return teams() + combining;
    if (schedule.groupTile.empty())
      return direct();
    if (schedule.winograd != 0)
      return winograd();
    if (findAttention(formula))
      return attention();
    MatrixView view = *viewProduct(formula, schedule);
    return time(product(view), groupTileBytes(formula, schedule)) + combining;
  }

private:
  double time(const Work &work, double localBytes = 0) const {
    double registers = work.registers + spareRegisters;
    double fit = std::min(
        {profile.unitItems / group, profile.unitRegisters / (registers * group),
         profile.unitLocalMemoryBytes / std::max(localBytes, 1.0)});
    double resident = std::max(std::floor(fit), 1.0);
    double rounds = parts(work.groups, profile.computeUnits);
    double issuing = rounds * parts(group, profile.subgroupSize) *
                     profile.subgroupSize * work.slots / profile.unitLanes;
    double waiting =
        isOnCpu ? 0
                : parts(rounds, resident) * (work.roundTrips * loadLatency +
                                             work.slots * issueLatency);
    double moving = rounds * group * work.bytes / bytesPerUnitCycle;
    double cycles = std::hypot(issuing, waiting, moving);
    if (registers > profile.registers * profile.vectorWidth)
      cycles *= starvation;
    if (!isOnCpu &&
        4 * resident * std::max<double>(group, profile.subgroupSize) <
            profile.unitItems)
      cycles *= starvation;
    return cycles + launchCycles;
  }

  /// A launch that only passes `values` floats through each of its tasks.
  double stream(double tasks, double values, double slots) const {
    return time({parts(tasks, group),
                 slots + values * (isEmulated ? emulatedLoadSlots : lineSlots),
                 parts(values, 8), 4 * values, std::min(values, 40.0)});
  }

  double sharedSlots() const {
    return isEmulated                                ? emulatedLoadSlots
           : profile.has(Quirk::EmulatedLocalMemory) ? lineSlots
                                                     : localSlots;
  }

  /// Adds `count` accesses of `width` elements, for which neighbouring
  /// work-items are `distance` elements apart.
  void addAccesses(Work &work, Type type, double count, double width,
                   double distance) const {
    double size = storageBytes(type);
    double lines =
        std::clamp(profile.subgroupSize * distance * size / lineBytes, 1.0,
                   double(profile.subgroupSize));
    work.slots += count * addressSlots;
    work.slots += count * (isEmulated ? width * emulatedLoadSlots + lines
                                      : lines * lineSlots);
    work.bytes += count * size *
                  (distance == 0 ? width / profile.subgroupSize
                                 : std::clamp(distance, width, 2 * width));
  }

  double stepOf(const Term *read, int64_t loop) const {
    if (loop == Schedule::noLoop)
      return 0;
    if (llvm::is_contained(packed, read) && loop == schedule.vectorLoop)
      return 1;
    return read->lookups.empty() || read->index.uses(loop)
               ? firstStep(formula, read, loop)
               : read->dependsOn(loop) * lineBytes;
  }

  /// Adds `count` evaluations of one term, for `width` lanes along `lanes`, by
  /// work-items that are `apart` along `neighbours`.
  void addTerm(Work &work, const Term *term, double count, int64_t lanes,
               double width, int64_t neighbours, double apart) const {
    if (!term->dependsOn(lanes))
      width = 1;
    if (term->kind != Term::Kind::Read) {
      work.slots += term->kind == Term::Kind::Constant ? 0 : count * width / 2;
      return;
    }
    double distance = stepOf(term, neighbours) * apart;
    if (stepOf(term, lanes) == 1)
      addAccesses(work, term->type, count, width, distance);
    else
      addAccesses(work, term->type, count * width, 1, distance);
  }

  double direct() const {
    Work work;
    double tasks = 1;
    int64_t neighbours = Schedule::noLoop;
    SmallVector<double> spans(formula.extents.begin(), formula.extents.end());
    for (int64_t loop : schedule.taskOrder) {
      spans[loop] = std::min<double>(spans[loop], schedule.tile[loop] *
                                                      schedule.block[loop]);
      tasks *= parts(formula.extents[loop], spans[loop]);
      if (spans[loop] < formula.extents[loop])
        neighbours = loop;
    }
    double apart = neighbours == Schedule::noLoop ? 0 : spans[neighbours];
    auto points = [&](ArrayRef<unsigned> loops, auto size) {
      double count = 1;
      for (unsigned loop : loops)
        count *= size(loop);
      return count;
    };
    auto spanOf = [&](unsigned loop) { return spans[loop]; };
    auto tileOf = [&](unsigned loop) { return double(schedule.tile[loop]); };
    auto widthOf = [&](const Term *term) {
      return term->dependsOn(schedule.vectorLoop)
                 ? double(
                       schedule.pieces(schedule.vectorLoop,
                                       schedule.tile[schedule.vectorLoop])[0])
                 : 1;
    };

    for (const Term *term : termsUnder(formula.result)) {
      double count =
          points(term->freeLoops, spanOf) * points(term->loops, spanOf);
      int64_t lanes = schedule.vectorLoop;
      double width = widthOf(term);
      for (const Term *reduce : termsUnder(formula.result, Term::Kind::Reduce))
        if (schedule.vectorisesWithin(formula, *reduce) &&
            term->dependsOn(reduce->loops.back()))
          std::tie(lanes, width) =
              std::pair(reduce->loops.back(), schedule.vectorWidth);
      addTerm(work, term, count / width, lanes, width, neighbours, apart);
      if (term->kind == Term::Kind::Read && !term->freeLoops.empty() &&
          term->freeLoops.back() >= formula.parallelLoops)
        work.registers +=
            points(term->freeLoops, tileOf) * width / widthOf(term);
      if (term->loops.empty())
        continue;
      double trips = points(term->loops, spanOf) / points(term->loops, tileOf) *
                     points(term->freeLoops, spanOf) /
                     points(term->freeLoops, tileOf);
      work.roundTrips += trips / (schedule.vectorisesWithin(formula, *term)
                                      ? schedule.vectorWidth
                                      : 1);
      work.slots += 4 * trips;
      // Padding is tested for each row, and for each lane that it differs in.
      for (const Bound &bound : term->bounds)
        work.slots +=
            addressSlots * count / (bound.index.uses(lanes) ? 1 : width);
      work.registers += points(term->freeLoops, tileOf);
      // Private arrays lie in scratch memory.
      if (term->kind == Term::Kind::Attend)
        work.slots += count * lineSlots;
    }
    auto parallel = llvm::to_vector(llvm::seq(formula.parallelLoops));
    double width = schedule.vectorLoop + 1 == formula.parallelLoops
                       ? widthOf(formula.result)
                       : 1;
    addAccesses(work, formula.result->type, points(parallel, spanOf) / width,
                width,
                neighbours == Schedule::noLoop
                    ? 0
                    : apart * *formula.outputIndex().stride(neighbours));
    work.groups = parts(tasks, group);
    work.slots += 16;
    return time(work);
  }

  double teams() const {
    TeamPlan plan(formula, schedule);
    Work work{double(plan.groups), 16};
    auto addTurns = [&](const Axis &axis, const Term *root) {
      double width =
          plan.liesAcrossTasks ? plan.taskWidth : axis.width(plan.stepWidth);
      double turns = parts(double(axis.size()) / axis.width(plan.stepWidth),
                           schedule.team * schedule.split);
      int64_t lanes = plan.liesAcrossTasks ? schedule.vectorLoop
                      : axis.loops.empty() ? Schedule::noLoop
                                           : int64_t(axis.loops.back());
      bool isSideBySide = !plan.liesAcrossTasks || plan.teamsInGroup > 1;
      for (const Term *term : termsUnder(root))
        if (axis.moves(term))
          addTerm(work, term, turns, lanes, width, lanes,
                  isSideBySide ? width : lineBytes);
      work.roundTrips += parts(turns, 4);
      work.slots += turns * (width + 2);
    };
    for (const Term *reduce : plan.reductions) {
      addTurns(Axis(formula, reduce->loops), reduce->operands[1]);
      double levels =
          schedule.subgroups ? 1 : parts(std::log2(schedule.team), 2);
      work.slots +=
          levels * (barrierSlots + 5 * plan.taskWidth * sharedSlots());
    }
    addTurns(plan.outputs, formula.result);
    // Too short a row of tasks wastes most of each line.
    if (plan.liesAcrossTasks)
      work.bytes *=
          std::max(1.0, lineBytes / (4.0 * plan.taskWidth * plan.teamsInGroup));
    work.registers = 8.0 * schedule.vectorWidth;
    return time(work, double(plan.localBytes));
  }

  /// Adds the copying of `tiles` tiles of `size` elements along `own`.
  void addCopying(Work &work, const Term *factor, const Axis &own,
                  const Axis &steps, double size, double tiles) const {
    double share = std::max<double>(size * schedule.groupTile[2] / group, 1);
    double width = schedule.vectorWidth;
    for (const Term *read : termsUnder(factor, Term::Kind::Read)) {
      bool alongSteps = !llvm::is_contained(packed, read) &&
                        liesAlongSteps(formula, factor, own, steps);
      const Axis &axis = alongSteps ? steps : own;
      double step = axis.loops.empty() ? 1 : stepOf(read, axis.loops.back());
      bool isWhole = step == 1 && (axis.run() % schedule.vectorWidth == 0 ||
                                   llvm::is_contained(packed, read));
      double lanes = isWhole ? width : 1;
      addAccesses(work, read->type, tiles * share / lanes, lanes,
                  std::max(step, 1.0) * width);
      work.slots += tiles * share / lanes * 4.0 * double(steps.loops.size());
      work.registers += share / lanes * double(own.loops.size());
    }
    work.slots += tiles * share * sharedSlots();
    work.registers += schedule.prefetch || schedule.doubleBuffer ? share : 0;
  }

  /// Adds the arithmetic on `tiles` tiles, of `columns` columns.
  void addMultiplying(Work &work, double columns, double tiles) const {
    GroupTilePlan plan(schedule);
    double rows = schedule.itemTile[0];
    double across = columns / plan.across;
    double items = group / plan.members();
    double speed = plan.usesMatrixUnit ? 8 : 1;
    // In a kernel with barriers, OpenCL on a CPU saves the sums at each round
    // of a loop.
    double trip = isOnCpu && !isEmulated ? 2 * rows * across : 2;
    double step =
        (rows * across / speed + (rows + across) * sharedSlots()) / items +
        trip / schedule.itemTile[2];
    step /= plan.team;
    work.slots += tiles * (plan.steps * step +
                           barrierSlots * (schedule.doubleBuffer ? 1 : 2));
    bool fetchesAhead = schedule.prefetch || schedule.doubleBuffer;
    work.roundTrips +=
        tiles *
        (fetchesAhead
             ? std::max(1 - plan.steps * step * issueLatency / loadLatency, 0.1)
             : 1);
    // Compilers load ahead within the steps that are unrolled.
    double stepsHeld =
        plan.usesMatrixUnit ? 8 : std::min<double>(schedule.itemTile[2], 2.5);
    work.registers += (rows * across + stepsHeld * (rows + across)) / items;
  }

  Work product(const MatrixView &view) const {
    GroupTilePlan plan(schedule);
    double tiles = parts(view.steps.size(), plan.steps * schedule.split);
    Work work{view.batch.size() * schedule.split *
              parts(view.rows.size(), plan.rows) *
              parts(view.columns.size(), plan.columns)};
    addCopying(work, view.left, view.rows, view.steps, plan.rows, tiles);
    addCopying(work, view.right, view.columns, view.steps, plan.columns, tiles);
    addMultiplying(work, plan.columns, tiles);
    double outputs = plan.rows * plan.columns / group;
    double stride = *formula.outputIndex().stride(schedule.vectorLoop);
    double width = stride == 1 ? view.columns.width(schedule.vectorWidth) : 1;
    addAccesses(work, formula.result->type, outputs / width, width,
                stride * schedule.vectorWidth);
    work.slots += outputs * 4;
    // Compilers load all of a residual ahead.

    for (const Term *read : termsUnder(formula.result, Term::Kind::Read))
      if (schedule.split == 1 && view.rows.moves(read) &&
          view.columns.moves(read))
        work.registers = std::max(work.registers, 2 * outputs);
    return work;
  }

  double winograd() const {
    Convolution conv = *matchConvolution(formula);
    WinogradPlan plan(formula, conv, schedule);
    MatrixView view = *viewProduct(formula, schedule);
    view.rows = {};
    view.rows.loops = {conv.spatial[1]};
    view.rows.extents = {plan.patches};
    view.steps = Axis(formula, conv.channel);
    Work work = product(view);
    double points = plan.points();
    work.groups *= points;
    return time(work, groupTileBytes(formula, schedule)) +
           stream(plan.patches * plan.channels, 2 * points, 8 * points) +
           stream(plan.patches * view.columns.size(), 1.5 * points, 6 * points);
  }

  double attention() const {
    AttentionView view = *viewAttention(formula);
    const MatrixView &scores = view.scores;
    GroupTilePlan plan(schedule);
    double columns = schedule.groupTile[3];
    double keyTiles = parts(scores.columns.size(), plan.columns);
    Work work{scores.batch.size() * parts(scores.rows.size(), plan.rows) *
              parts(view.valueColumns.size(), columns)};
    if (scores.sum) {
      double tiles = keyTiles * parts(scores.steps.size(), plan.steps);
      addCopying(work, scores.left, scores.rows, scores.steps, plan.rows,
                 tiles);
      addCopying(work, scores.right, scores.columns, scores.steps, plan.columns,
                 tiles);
      addMultiplying(work, plan.columns, tiles);
    }
    double tiles = keyTiles * plan.columns / plan.steps;
    addCopying(work, view.attend->operands[1], view.valueColumns,
               scores.columns, columns, tiles);
    addMultiplying(work, columns, tiles);
    double rows = schedule.itemTile[0];
    work.slots +=
        keyTiles * rows *
        (schedule.itemTile[1] * 30 + plan.across * (1 + sharedSlots()) + 20);
    work.registers += 3 * rows;
    return time(work, groupTileBytes(formula, schedule));
  }

  const Formula &formula;
  const Schedule &schedule;
  const Profile &profile;
  double group;
  bool isEmulated;
  /// Groups then take turns, so neither latency nor occupancy counts.
  bool isOnCpu;
  SmallVector<const Term *> packed;
};

} // namespace

double estimateGpuCycles(const Formula &formula, const Schedule &schedule,
                         const Profile &profile) {
  return GpuEstimator(formula, schedule, profile).total();
}

} // namespace mlir::tw
