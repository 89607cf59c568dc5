// Ranks the strategies' schedules by their estimates, for the default, for the
// start of a search, and for a package's candidates.

#include "compiler/Schedule/Space.h"

#include <bit>
#include <map>

namespace mlir::tw {
namespace {

/// How many schedules of a strategy compete to be the default.
constexpr size_t defaultContenders = 4;

/// From 0 for equal schedules. Another strategy counts most, then another tile.
double distance(const Schedule &a, const Schedule &b) {
  if (a->name() != b->name())
    return 10;
  double sum =
      2 * (a.vectorLoop() != b.vectorLoop()) + (a->shape() != b->shape());
  for (auto [mine, theirs] : llvm::zip_equal(a.knobs(), b.knobs()))
    sum += mine.get() == theirs.get() ? 0 : mine.isOuter ? 0.25 : 0.75;
  return sum;
}

} // namespace

Schedules Strategy::openings(const ScheduleSpace &space,
                             const Schedules & /*promising*/) const {
  return space.profile.isCpu() ? Schedules()
                               : space.best(candidates(space, 2), 2);
}

Schedules Strategy::changes(const ScheduleSpace &space) const {
  Schedules all;
  std::unique_ptr<Strategy> turned = clone();
  for (const Knob &knob : turned->knobs()) {
    if (knob.kind == Knob::Label || knob.kind == Knob::VectorLoop ||
        knob.isForCpu == !space.profile.isCpu())
      continue;
    const Sizes before = knob.get();
    for (auto [at, value] : llvm::enumerate(before))
      for (int64_t other : knob.kind == Knob::Flag
                               ? Sizes{1 - value}
                               : Sizes{value / 2, value * 2}) {
        Sizes after = before;
        after[at] = other;
        knob.set(after);
        if (other != value && knob.admits(other))
          all.push_back(space.edited(*turned, [](Strategy &) {}));
      }
    knob.set(before);
  }
  return all;
}

Schedules Strategy::adapted(const ScheduleSpace &space,
                            const Formula & /*madeFor*/) const {
  return space.contains(*this) ? Schedules{*this} : Schedules();
}

Schedules Strategy::withPanels(const ScheduleSpace & /*space*/,
                               int64_t /*width*/) const {
  return {};
}

bool ScheduleSpace::contains(const Strategy &schedule) const {
  return schedule.group <= profile.maxGroupSize &&
         !schedule.findFlaw(formula) && schedule.fits(formula, profile);
}

bool ScheduleSpace::isForeign(const Schedule &schedule) const {
  return profile.isCpu() && schedule->standing(profile) < Standing::Ordinary;
}

double ScheduleSpace::estimate(const Schedule &schedule) const {
  return isForeign(schedule)
             ? schedule->estimate(formula, profile.keepingTo(Family::Gpu))
             : schedule->estimate(formula, profile);
}

Schedule ScheduleSpace::crossed(const Schedule &inner,
                                const Schedule &outer) const {
  return edited(*inner, [&](Strategy &child) {
    for (auto [own, other] : llvm::zip_equal(child.knobs(), outer.knobs()))
      if (own.isOuter)
        own.set(other.get());
  });
}

Schedules ScheduleSpace::best(const Schedules &schedules, size_t count) const {
  std::multimap<double, const Schedule *> ranked;
  for (const Schedule &schedule : schedules)
    ranked.emplace(estimate(schedule), &schedule);
  Schedules found;
  for (const auto &[cycles, schedule] : ranked)
    if (found.size() < count && !llvm::is_contained(found, *schedule) &&
        contains(*schedule))
      found.push_back(*schedule);
  return found;
}

Schedules ScheduleSpace::bestOfStrategies(
    size_t count, function_ref<bool(const Schedule &)> wanted) const {
  Schedules all;
  for (const Schedule &strategy : allStrategies())
    if (wanted(strategy))
      llvm::append_range(all, strategy->candidates(*this, count));
  return best(all, count);
}

Schedules ScheduleSpace::promising(size_t count) const {
  Schedules found;
  for (Standing standing : {Standing::Preferred, Standing::Ordinary})
    if (found.empty())
      found = bestOfStrategies(count, [&](const Schedule &strategy) {
        return strategy->standing(profile) == standing;
      });
  return found;
}

/// The first strategy's knobs, at their lowest, take one scalar a task.
Schedule ScheduleSpace::defaultSchedule() const {
  Schedules found = promising(defaultContenders);
  return found.empty() ? edited(*allStrategies().front(), [](Strategy &) {})
                       : found.front();
}

Schedules ScheduleSpace::openings(size_t count) const {
  Schedules all = promising(count);
  if (profile.keepsToFamily && profile.family != Family::Gpu)
    return all;
  // A GPU's estimate ranks within a strategy better than between two, so there
  // the others come early.
  size_t at = profile.isCpu() ? all.size() : std::min<size_t>(all.size(), 2);
  for (const Schedule &strategy : llvm::reverse(allStrategies()))
    for (const Schedule &schedule : strategy->openings(*this, all))
      if (!llvm::is_contained(all, schedule))
        all.insert(all.begin() + ptrdiff_t(at++), schedule);
  if (profile.isCpu() && !profile.isHost())
    llvm::append_range(
        all, ScheduleSpace(formula, profile.keepingTo(Family::Gpu))
                 .bestOfStrategies(
                     1, std::bind_front(&ScheduleSpace::isForeign, this)));
  return all;
}

/// Each next one has the lowest estimate, once that is raised for its likeness
/// to those before it.
Schedules ScheduleSpace::rivalsOf(const Schedule &chosen, size_t count) const {
  constexpr size_t poolPerPlace = 6;
  Schedules likely = openings(poolPerPlace * (count + 1));
  if (!profile.isCpu() && !profile.keepsToFamily)
    llvm::append_range(
        likely, ScheduleSpace(formula, profile.keepingTo(Family::GpuDirect))
                    .promising(poolPerPlace * count));
  std::vector<std::pair<Schedule, double>> pool;
  for (const Schedule &schedule : likely)
    if (!isForeign(schedule))
      pool.emplace_back(schedule, estimate(schedule));
  Schedules taken{chosen};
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

Sizes powersOfTwo(int64_t low, int64_t high, int64_t extent) {
  Sizes all{std::min<int64_t>(low, std::bit_ceil(uint64_t(extent)))};
  while (all.back() < extent && 2 * all.back() <= high)
    all.push_back(2 * all.back());
  return all;
}

} // namespace mlir::tw
