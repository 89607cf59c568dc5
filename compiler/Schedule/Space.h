// The schedules of one kernel on one kind of device, for heuristics and the
// tuner to choose from. It knows the strategies only by their interface.

#pragma once

#include "compiler/Schedule/Schedule.h"

namespace mlir::tw {

class ScheduleSpace {
public:
  ScheduleSpace(const Formula &formula, const Profile &profile)
      : formula(formula), profile(profile) {}

  /// Whether it is legal, and fits the device.
  bool contains(const Strategy &schedule) const;
  bool contains(const Schedule &schedule) const { return contains(*schedule); }
  double estimate(const Schedule &schedule) const;
  /// Whether it is a GPU's kind of schedule on a CPU, whose estimate does not
  /// compare with the others'.
  bool isForeign(const Schedule &schedule) const;

  /// Up to `count` of `schedules` that it contains, the lowest estimate first.
  Schedules best(const Schedules &schedules, size_t count) const;
  /// The best of the strategies that have the highest standing.
  Schedules promising(size_t count) const;
  Schedule defaultSchedule() const;
  /// Those that a search should start from, the likeliest first: the promising
  /// ones, and a few of each strategy that the device can run.
  Schedules openings(size_t count) const;
  /// Up to `count` others than `chosen` that are promising, and unlike it and
  /// each other; the likeliest first.
  Schedules rivalsOf(const Schedule &chosen, size_t count) const;

  /// A copy of `schedule` after `edit`, tidied. It may lie outside the space.
  template <typename Self>
  Schedule edited(const Self &schedule, auto edit) const {
    std::unique_ptr<Strategy> copy = schedule.clone();
    edit(static_cast<Self &>(*copy));
    copy->tidy(*this);
    return Schedule(std::move(copy));
  }
  /// The same for `inner` with the outer knobs of another of its strategy.
  Schedule crossed(const Schedule &inner, const Schedule &outer) const;

  const Formula &formula;
  const Profile &profile;

private:
  Schedules bestOfStrategies(size_t count,
                             function_ref<bool(const Schedule &)> wanted) const;
};

/// The powers of two from `low` to `high`, but none past the first that covers
/// `extent`.
Sizes powersOfTwo(int64_t low, int64_t high, int64_t extent);

} // namespace mlir::tw
