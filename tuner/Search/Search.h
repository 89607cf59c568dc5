// Ways to choose which of a kernel's schedules to try next.

#pragma once

#include "tuner/Search/CostModel.h"
#include "tuner/Search/PrunedSpace.h"

namespace tilewright::tuner {

class Search {
public:
  Search() = default;
  virtual ~Search() = default;
  Search(const Search &) = delete;
  Search &operator=(const Search &) = delete;

  /// Up to `count` schedules that have been neither proposed nor settled. None
  /// means that the search is over.
  virtual std::vector<Schedule> propose(std::size_t count) = 0;

  /// Keeps `schedule` from being proposed.
  void settle(const Schedule &schedule) { settled.insert(schedule); }
  /// A trial's result: a time over the default's, or nothing if it failed.
  virtual void learn(const Schedule &, std::optional<double>) {}
  /// A schedule like one that had this score for another kernel or device.
  virtual void suggest(const Schedule &, double) {}

protected:
  ScheduleSet settled;
};

std::unique_ptr<Search> makeRandomSearch(const PrunedSpace &space,
                                         std::uint64_t seed);

/// Goes through the whole space, the lowest estimates first.
std::unique_ptr<Search> makeExhaustiveSearch(const PrunedSpace &space);

/// A few schedules, fast or not, that between them make every choice that each
/// kind of schedule offers. It is for checking a driver.
std::unique_ptr<Search> makeCoverageSearch(const PrunedSpace &space);

/// Its first population is `founders`, and some random schedules.
std::unique_ptr<Search> makeLearnedSearch(const PrunedSpace &space,
                                          const mlir::tw::KernelSource &kernel,
                                          const mlir::tw::Profile &profile,
                                          Experience &experience,
                                          const std::vector<Schedule> &founders,
                                          std::uint64_t seed);

} // namespace tilewright::tuner
