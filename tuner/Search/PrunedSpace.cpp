// The estimate compares schedules of one strategy well, and others badly, so
// each strategy has a limit of its own.

#include "tuner/Search/PrunedSpace.h"

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

constexpr size_t rootCount = 12;
/// Times the estimate of a strategy's best root. That for GPUs is the rougher.
constexpr double hopelessOnCpu = 1.6;
constexpr double hopelessOnGpu = 3;
/// About what the best of a GPU's schedules take on PoCL, in times the default.
constexpr double foreignHandicap = 3;
/// Enough to change each choice of a schedule about twice.
constexpr int walkSteps = 40;

} // namespace

double relativeEstimate(const ScheduleSpace &space, const Schedule &schedule,
                        double defaultEstimate) {
  return (space.estimate(schedule) + 1) / (defaultEstimate + 1) +
         (space.isForeign(schedule) ? foreignHandicap : 0);
}

PrunedSpace::PrunedSpace(const Formula &formula, const Profile &profile)
    : space(formula, profile), openings(space.openings(rootCount)) {
  if (openings.empty())
    openings.push_back(space.defaultSchedule());
  for (const Schedule &root : openings) {
    double &limit = limits.try_emplace(root->name(), HUGE_VAL).first->second;
    limit =
        std::min(limit, space.estimate(root) *
                            (profile.isCpu() ? hopelessOnCpu : hopelessOnGpu));
  }
}

bool PrunedSpace::admits(const Schedule &schedule) const {
  auto limit = limits.find(schedule->name());
  if (limit == limits.end())
    limit = limits.find(openings.front()->name());
  return space.contains(schedule) && space.estimate(schedule) <= limit->second;
}

double PrunedSpace::rank(const Schedule &schedule) const {
  return relativeEstimate(space, schedule, space.estimate(openings.front()));
}

std::vector<Schedule> PrunedSpace::expand(const Schedule &parent,
                                          ScheduleSet &seen) const {
  std::vector<Schedule> found;
  for (Schedule &other : parent->changes(space))
    if (seen.insert(other).second && admits(other))
      found.push_back(std::move(other));
  return found;
}

Schedule PrunedSpace::draw(std::mt19937_64 &generator) const {
  Schedule schedule = openings[generator() % openings.size()];
  std::vector<Schedule> changes = schedule->changes(space);
  for (int step = 0; step < walkSteps && !changes.empty(); ++step)
    if (const Schedule &next = changes[generator() % changes.size()];
        next != schedule && admits(next)) {
      schedule = next;
      changes = schedule->changes(space);
    }
  return schedule;
}

} // namespace tilewright::tuner
