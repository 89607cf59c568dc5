// Ranks a space's schedules by their estimates, for the default, for the
// start of a search, and for a package's candidates.

#include "compiler/Schedule/Space.h"

#include <map>

namespace mlir::tw {
namespace {

/// How many register tiles compete to be the default.
constexpr size_t defaultContenders = 4;

bool usesMatrixUnit(const Schedule &schedule) {
  return !schedule.matrix.empty();
}

bool isTiled(const Schedule &schedule) {
  return !schedule.groupTile.empty() && schedule.winograd == 0 &&
         !usesMatrixUnit(schedule);
}

/// From 0 for equal schedules. Another strategy counts most, then another tile.
double distance(const Schedule &a, const Schedule &b) {
  auto strategy = [](const Schedule &s) {
    return std::pair(s.strategy(), s.slicesOrStages());
  };
  auto area = [](const Schedule &s) {
    return std::log2(llvm::product_of(s.tile) * llvm::product_of(s.itemTile));
  };
  return 8 * (strategy(a) != strategy(b)) + 2 * (a.vectorLoop != b.vectorLoop) +
         std::abs(area(a) - area(b)) + (a.groupTile != b.groupTile) +
         (a.split != b.split || a.team != b.team) +
         0.5 * (a.tile != b.tile || a.itemTile != b.itemTile) + 0.25 * (a != b);
}

} // namespace

std::vector<Schedule>
ScheduleSpace::bestForGpu(size_t count,
                          function_ref<bool(const Schedule &)> wanted,
                          Depth depth) const {
  std::vector<Schedule> all = cooperativeSchedules(formula, profile, depth);
  for (const Schedule &schedule : registerTiles()) {
    all.push_back(schedule);
    // Neighbouring work-items may also lie along any other loop.
    for (int64_t loop = 0; loop + 1 < formula.parallelLoops; ++loop) {
      SmallVector<int64_t> &order = all.emplace_back(schedule).taskOrder;
      llvm::erase(order, loop);
      order.push_back(loop);
    }
  }
  // A direct schedule is slow to check, and safe to estimate unchecked.
  std::multimap<double, const Schedule *> ranked;
  for (const Schedule &schedule : all)
    if (wanted(schedule) && (!schedule.isCooperative() || contains(schedule)))
      ranked.emplace(estimate(schedule), &schedule);
  std::vector<Schedule> best;
  for (const auto &[cycles, schedule] : ranked)
    if (best.size() < count && !llvm::is_contained(best, *schedule) &&
        contains(*schedule))
      best.push_back(*schedule);
  return best;
}

std::vector<Schedule> ScheduleSpace::promising(size_t count) const {
  if (profile.isCpu())
    return promisingForCpu(count);
  std::vector<Schedule> best;
  if (profile.family == Family::GpuMatrix)
    best = bestForGpu(count, usesMatrixUnit);
  // An attention's other schedules keep arrays in scratch memory.
  if (best.empty() &&
      (profile.family == Family::GpuLocal ||
       (profile.family != Family::GpuDirect && findAttention(formula))))
    best = bestForGpu(count, isTiled);
  if (!best.empty())
    return best;
  return bestForGpu(count, [&](const Schedule &schedule) {
    if (profile.family != Family::GpuDirect)
      return schedule.winograd == 0 && !usesMatrixUnit(schedule);
    // A long sum with few outputs needs a team even where local memory is slow.
    return !schedule.isCooperative() ||
           (schedule.isTeamwork() && !profile.keepsToFamily);
  });
}

std::vector<Schedule> ScheduleSpace::openings(size_t count) const {
  std::vector<Schedule> all = promising(count);
  if (profile.keepsToFamily && profile.family != Family::Gpu)
    return all;
  if (profile.isCpu()) {
    addOtherShapes(all);
    Profile gpu = profile.keepingTo(Family::Gpu);
    llvm::append_range(
        all, ScheduleSpace(formula, gpu)
                 .bestForGpu(1, std::mem_fn(&Schedule::isCooperative)));
    return all;
  }
  // The estimate ranks within a strategy better than between two.
  auto at = std::min<ptrdiff_t>(std::ssize(all), 2);
  auto add = [&](auto wanted, Depth depth = Depth::Usual) {
    for (const Schedule &schedule : bestForGpu(2, wanted, depth))
      if (!llvm::is_contained(all, schedule))
        all.insert(all.begin() + at++, schedule);
  };
  if (!profile.has(Quirk::EmulatedLocalMemory)) {
    add(usesMatrixUnit, Depth::Deep);
    add(isTiled, Depth::Deep);
  }
  add(usesMatrixUnit);
  add([](const Schedule &s) { return s.winograd != 0; });
  add(isTiled);
  add([](const Schedule &s) { return !s.isCooperative(); });
  return all;
}

/// Each next one has the lowest estimate, once that is raised for its likeness
/// to those before it.
std::vector<Schedule> ScheduleSpace::rivalsOf(const Schedule &chosen,
                                              size_t count) const {
  constexpr size_t poolPerPlace = 6;
  std::vector<std::pair<Schedule, double>> pool;
  for (const Schedule &schedule : openings(poolPerPlace * (count + 1)))
    if (!profile.isCpu() || !schedule.isCooperative())
      pool.emplace_back(schedule, estimate(schedule));
  if (!profile.isCpu() && !profile.keepsToFamily)
    for (const Schedule &schedule :
         bestForGpu(poolPerPlace * count,
                    [](const Schedule &s) { return !s.isCooperative(); }))
      pool.emplace_back(schedule, estimate(schedule));
  std::vector<Schedule> taken{chosen};
  auto cost = [&](const std::pair<Schedule, double> &entry) {
    double nearest = HUGE_VAL;
    for (const Schedule &other : taken)
      nearest = std::min(nearest, distance(entry.first, other));
    return std::log(entry.second + 1) + 2 / nearest;
  };
  while (taken.size() <= count) {
    llvm::erase_if(pool,
                   [&](const auto &e) { return e.first == taken.back(); });
    if (pool.empty())
      break;
    taken.push_back(std::ranges::min_element(pool, {}, cost)->first);
  }
  return {taken.begin() + 1, taken.end()};
}

Schedule ScheduleSpace::defaultSchedule() const {
  std::vector<Schedule> best = promising(defaultContenders);
  return best.empty() ? Schedule::plain(formula) : best.front();
}

} // namespace mlir::tw
