// The part of a kernel's schedules that every search draws from: those that
// fit the device's limits, and that the estimate does not find hopeless. All of
// it is judged before anything is built.

#pragma once

#include "compiler/Schedule/Space.h"

#include <map>
#include <random>
#include <unordered_set>

namespace tilewright::tuner {

using mlir::tw::Schedule;

struct ScheduleHash {
  std::size_t operator()(const Schedule &schedule) const {
    return std::hash<std::string>()(schedule.text());
  }
};
using ScheduleSet = std::unordered_set<Schedule, ScheduleHash>;

/// A schedule's estimate over the default's. One that is foreign to the device
/// starts far behind.
double relativeEstimate(const mlir::tw::ScheduleSpace &space,
                        const Schedule &schedule, double defaultEstimate);

class PrunedSpace {
public:
  PrunedSpace(const mlir::tw::Formula &formula,
              const mlir::tw::Profile &profile);

  const mlir::tw::ScheduleSpace &whole() const { return space; }
  /// Single changes lead from these to all the others. The likeliest is first.
  const std::vector<Schedule> &roots() const { return openings; }

  bool admits(const Schedule &schedule) const;
  /// Its relative estimate.
  double rank(const Schedule &schedule) const;
  /// The neighbours of `parent` that are not yet in `seen`, which gains them.
  std::vector<Schedule> expand(const Schedule &parent, ScheduleSet &seen) const;
  /// The end of a long random walk from one of the roots.
  Schedule draw(std::mt19937_64 &generator) const;

private:
  mlir::tw::ScheduleSpace space;
  std::vector<Schedule> openings;
  /// The highest estimate for each strategy.
  std::map<llvm::StringRef, double> limits;
};

} // namespace tilewright::tuner
