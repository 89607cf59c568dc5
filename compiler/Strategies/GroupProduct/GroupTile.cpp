// How the tiles must fit each other, and what copying and multiplying them
// costs.

#include "compiler/Strategies/GroupProduct/GroupTile.h"

namespace mlir::tw {
namespace {

constexpr int64_t maxCopiedVectors = 32;

} // namespace

bool liesAlongSteps(const Formula &formula, const Term *factor, const Axis &own,
                    const Axis &steps) {
  auto reads = termsUnder(factor, Term::Kind::Read);
  if (own.loops.empty() || steps.loops.empty() || reads.empty())
    return own.loops.empty();
  const Term *largest = std::ranges::max(reads, {}, [&](const Term *read) {
    return formula.pointCount(read->freeLoops);
  });
  // A step that moves nothing counts as the longest.
  auto distance = [&](const Axis &axis) {
    return uint64_t(firstStep(formula, largest, axis.loops.back()) - 1);
  };
  return distance(steps) < distance(own);
}

Knobs GroupTile::knobs() {
  return {
      Knob{"vector_width", &vectorWidth, Knob::PowerOfTwo}.within(1, 16),
      Knob{"group", &group, Knob::Size},
      Knob{"group_tile", &groupTile, Knob::PowerOfTwo}.within(1, maxTileSize),
      Knob{"item_tile", &itemTile, Knob::PowerOfTwo}.within(1, maxTileSize),
      Knob{"prefetch", &prefetch}.weighing(0.02).outer(),
  };
}

GroupTilePlan GroupTile::plan() const {
  return {.rows = groupTile[0],
          .columns = groupTile[1],
          .steps = groupTile[2],
          .down = std::max<int64_t>(groupTile[0] / itemTile[0], 1),
          .across = std::max<int64_t>(groupTile[1] / itemTile[1], 1),
          .team = team,
          .padding = vectorWidth,
          .copies = doubleBuffer ? 2 : 1,
          .leavingElements = team > 1 ? team * groupTile[0] * groupTile[1] : 0};
}

Flaw GroupTile::findTileFlaw(size_t rank) const {
  if (groupTile.size() != rank || itemTile.size() != 3 ||
      *llvm::max_element(groupTile) > maxTileSize)
    return "expected a group's tile and an item's tile of rows, columns and "
           "steps";
  for (auto [whole, part] : llvm::zip(groupTile, itemTile))
    if (part > whole)
      return "expected an item's tile to lie within its group's";
  GroupTilePlan sizes = plan();
  if ((sizes.rows + sizes.columns) * sizes.steps * stages >
      maxCopiedVectors * std::min(vectorWidth, sizes.steps) * group)
    return "expected enough work-items to copy a group's tile";
  if (itemTile[2] * team > sizes.steps)
    return "expected an item's steps for each member of a team";
  if (sizes.usesMatrixUnit)
    return std::nullopt;
  if (sizes.members() != group)
    return "expected a team for each item's tile in the group's";
  if (llvm::product_of(itemTile) > maxUnrolledVectors * vectorWidth)
    return "expected fewer products after unrolling";
  return std::nullopt;
}

bool GroupTile::fits(const Formula &formula, const Profile &profile) const {
  return !profile.isHost() && localBytes(formula) <= profile.localMemoryBytes;
}

Standing GroupTile::standing(const Profile &profile) const {
  if (profile.isCpu() || profile.family == Family::GpuDirect)
    return Standing::Searched;
  return profile.family == Family::GpuLocal ? Standing::Preferred
                                            : Standing::Ordinary;
}

/// Both tiles may also change together.
Schedules GroupTile::changes(const ScheduleSpace &space) const {
  Schedules all = Strategy::changes(space);
  for (size_t at : llvm::seq(itemTile.size()))
    for (double factor : {0.5, 2.0})
      if (itemTile[at] * factor >= 1)
        all.push_back(space.edited(*this, [&](GroupTile &s) {
          s.itemTile[at] = int64_t(s.itemTile[at] * factor);
          s.groupTile[at] = int64_t(s.groupTile[at] * factor);
        }));
  return all;
}

void GroupTile::tidy(const ScheduleSpace &space) {
  GroupTilePlan sizes = plan();
  group =
      sizes.members() * (sizes.usesMatrixUnit ? space.profile.subgroupSize : 1);
  prefetch &= !doubleBuffer;
  if (!prefetch && !doubleBuffer)
    stages = 1;
}

size_t GroupTile::shape() const {
  return llvm::hash_combine(name(), vectorWidth, llvm::product_of(itemTile));
}

Schedules GroupTile::groupings(const ScheduleSpace &space,
                               const MatrixView &view) const {
  const Profile &profile = space.profile;
  Schedules all;
  for (int64_t height :
       powersOfTwo(itemTile[0], 128, std::max(view.rows.size(), itemTile[0])))
    for (int64_t width :
         powersOfTwo(itemTile[1], 128,
                     std::max(view.columns.size(), 16 * itemTile[1]))) {
      Schedule whole = space.edited(*this, [&](GroupTile &s) {
        s.groupTile[0] = height;
        s.groupTile[1] = width;
      });
      if (whole->group <= profile.maxGroupSize &&
          whole->group >= std::min({profile.maxGroupSize, profile.subgroupSize,
                                    16 * height / itemTile[0]}))
        all.push_back(whole);
    }
  return all;
}

void GroupTile::addCopying(GpuWork &work, const Term *factor, const Axis &own,
                           const Axis &steps, double size, double tiles) const {
  double share = std::max<double>(size * groupTile[2] / work.group, 1);
  double width = vectorWidth;
  for (const Term *read : termsUnder(factor, Term::Kind::Read)) {
    bool isPacked = llvm::is_contained(work.packed, read);
    bool alongSteps =
        !isPacked && liesAlongSteps(work.formula, factor, own, steps);
    const Axis &axis = alongSteps ? steps : own;
    double step = axis.loops.empty() ? 1 : work.stepOf(read, axis.loops.back());
    bool isWhole = step == 1 && (axis.run() % vectorWidth == 0 || isPacked);
    double lanes = isWhole ? width : 1;
    work.addAccesses(read->type, tiles * share / lanes, lanes,
                     std::max(step, 1.0) * width);
    work.slots += tiles * share / lanes * 4.0 * double(steps.loops.size());
    work.registers += share / lanes * double(own.loops.size());
  }
  // A matrix unit's factors stay in pairs.
  double packed = plan().usesMatrixUnit ? 0.5 : 1;
  if (plan().usesMatrixUnit)
    work.localTraffic += tiles * share * 2;
  else
    work.slots += tiles * share * work.sharedSlots();
  work.registers += prefetch || doubleBuffer ? stages * share * packed : 0;
}

void GroupTile::addMultiplying(GpuWork &work, double columns,
                               double tiles) const {
  GroupTilePlan sizes = plan();
  double rows = itemTile[0];
  double across = columns / sizes.across;

  // In a kernel with barriers, OpenCL on a CPU saves the sums at each round of
  // a loop.
  double trip = work.isOnCpu && !work.isEmulated ? 2 * rows * across : 2;
  double step =
      rows * across + (rows + across) * work.sharedSlots() + trip / itemTile[2];
  double round = sizes.steps * (step / team);
  work.slots +=
      tiles * (round + GpuWork::barrierSlots * (doubleBuffer ? 1 : 2));
  double hidden = round * GpuWork::issueLatency / GpuWork::loadLatency;
  work.roundTrips +=
      tiles *
      (prefetch || doubleBuffer ? std::max(1.0 / stages - hidden, 0.1) : 1);
  // Compilers load ahead within the steps that are unrolled.
  double stepsHeld = std::min<double>(itemTile[2], 2.5);
  work.registers += rows * across + stepsHeld * (rows + across);
}

} // namespace mlir::tw
