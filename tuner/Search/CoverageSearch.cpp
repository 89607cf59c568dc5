// A greedy cover. A choice is a knob that is turned, so a new one is covered
// with no change here.

#include "tuner/Search/Search.h"

#include <set>

namespace tilewright::tuner {
namespace {

/// A choice is given up on once so many schedules that make it have failed.
constexpr int maxFailures = 3;

class CoverageSearch final : public Search {
public:
  explicit CoverageSearch(const PrunedSpace &space) : space(space) {
    for (const Schedule &root : space.roots())
      consider(root);
  }

  std::vector<Schedule> propose(size_t count) override {
    std::vector<Schedule> chosen;
    while (chosen.size() < count) {
      takeStock();
      auto best = std::ranges::max_element(pool, {}, [&](const Entry &entry) {
        const ptrdiff_t gain = countUncovered(entry);
        return std::tuple(gain > 0 && !isDoomed(entry), gain, -entry.rank);
      });
      if (best == pool.end() || countUncovered(*best) == 0)
        break;
      settle(chosen.emplace_back(best->schedule));
    }
    return chosen;
  }

  void learn(const Schedule &schedule, std::optional<double> score) override {
    if (!score)
      failed.insert(schedule);
  }

private:
  using Choice = std::pair<llvm::StringRef, llvm::StringRef>;

  struct Entry {
    Schedule schedule;
    std::vector<Choice> choices;
    double rank = 0;
  };

  static std::vector<Choice> choicesOf(const Schedule &schedule) {
    std::vector<Choice> choices;
    for (const mlir::tw::Knob &knob : schedule.knobs())
      if (knob.isTurned())
        choices.emplace_back(schedule->name(), knob.name);
    return choices;
  }

  ptrdiff_t countUncovered(const Entry &entry) const {
    if (settled.contains(entry.schedule))
      return 0;
    return std::ranges::count_if(entry.choices, [&](const Choice &choice) {
      return !covered.contains(choice);
    });
  }

  /// Its failure would count against its other choices too.
  bool isDoomed(const Entry &entry) const {
    return std::ranges::any_of(entry.choices, [&](const Choice &choice) {
      return covered.contains(choice) && !proven.contains(choice);
    });
  }

  void consider(const Schedule &schedule) {
    if (seen.insert(schedule).second && space.whole().contains(schedule))
      pool.push_back({schedule, choicesOf(schedule), space.rank(schedule)});
  }

  /// The default, and what an earlier run has tried, count too.
  void takeStock() {
    covered.clear();
    proven.clear();
    std::map<Choice, int> failures;
    for (const Schedule &schedule : settled) {
      for (const Choice &choice : choicesOf(schedule)) {
        if (!failed.contains(schedule))
          proven.insert(choice);
        if (proven.contains(choice) || ++failures[choice] == maxFailures)
          covered.insert(choice);
      }
      if (expanded.insert(schedule).second)
        for (const Schedule &neighbour : schedule->changes(space.whole()))
          consider(neighbour);
    }
  }

  const PrunedSpace &space;
  std::vector<Entry> pool;
  ScheduleSet seen;
  ScheduleSet expanded;
  ScheduleSet failed;
  /// Choices that have worked; and those with the ones that were given up on.
  std::set<Choice> proven;
  std::set<Choice> covered;
};

} // namespace

std::unique_ptr<Search> makeCoverageSearch(const PrunedSpace &space) {
  return std::make_unique<CoverageSearch>(space);
}

} // namespace tilewright::tuner
