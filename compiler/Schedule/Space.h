// The schedules of one kernel on one kind of device, for heuristics, the tuner
// and tests to choose from. Every schedule that it gives is legal.

#pragma once

#include "compiler/Schedule/CooperativeSpace.h"

#include <random>

namespace mlir::tw {

class ScheduleSpace {
public:
  ScheduleSpace(const Formula &formula, const Profile &profile)
      : formula(formula), profile(profile) {}

  bool contains(const Schedule &schedule) const;
  double estimate(const Schedule &schedule) const;

  /// Up to `count` schedules of different register tiles, each with the blocks
  /// and orders that suit it, the lowest estimate first.
  std::vector<Schedule> promising(size_t count) const;
  Schedule defaultSchedule() const;
  /// Those that a search should start from, the likeliest first: the promising
  /// ones, and the best few of each other strategy that the device can run; on
  /// a CPU also of each other shape.
  std::vector<Schedule> openings(size_t count) const;

  /// Up to `count` others than `chosen` that are promising, and unlike it and
  /// each other; the likeliest first.
  std::vector<Schedule> rivalsOf(const Schedule &chosen, size_t count) const;

  /// The schedules that differ from `schedule` in one choice.
  std::vector<Schedule> neighbours(const Schedule &schedule) const;
  /// The same before they are checked, which is most of the work. Some repeat,
  /// and some lie outside the space.
  std::vector<Schedule> changes(const Schedule &schedule) const;

  /// A schedule that was made for loops like these, cut to their extents.
  std::optional<Schedule> fitted(Schedule schedule) const;
  /// With the blocks and orders that the estimate favours for its tile.
  Schedule renested(const Schedule &schedule) const;

  /// Any schedule, however poor.
  Schedule random(std::mt19937_64 &generator) const;

private:
  /// By their estimates, before blocks and orders are chosen.
  std::vector<Schedule> rankedTilesForCpu() const;
  std::vector<Schedule> promisingForCpu(size_t count) const;
  /// Adds the best tile of each shape that `schedules` lack.
  void addOtherShapes(std::vector<Schedule> &schedules) const;
  /// The lowest estimates among the GPU schedules that are `wanted`.
  std::vector<Schedule> bestForGpu(size_t count,
                                   function_ref<bool(const Schedule &)> wanted,
                                   Depth depth = Depth::Usual) const;

  std::optional<Schedule> randomCooperative(std::mt19937_64 &generator) const;
  std::vector<Schedule> registerTiles() const;
  Schedule withBestNesting(Schedule schedule) const;
  void addTileChanges(const Schedule &schedule,
                      std::vector<Schedule> &out) const;
  void addNestingChanges(const Schedule &schedule,
                         std::vector<Schedule> &out) const;
  void addProductChanges(const Schedule &schedule,
                         std::vector<Schedule> &out) const;
  /// Spells schedules that mean the same in the same way.
  Schedule tidied(Schedule schedule) const;

  const Formula &formula;
  const Profile &profile;
};

} // namespace mlir::tw
