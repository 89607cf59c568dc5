// A greedy cover. A schedule's text names the choices that it makes, so a new
// choice is covered with no change here.

#include "tuner/Search/Strategy.h"

#include <set>

#include "llvm/ADT/StringExtras.h"

namespace tilewright::tuner {
namespace {

/// A choice is given up on once so many schedules that make it have failed.
constexpr int maxFailures = 3;

class CoverageSearch final : public Strategy {
public:
  CoverageSearch(const PrunedSpace &space, mlir::MLIRContext *context)
      : space(space), context(context) {
    for (const Schedule &root : space.roots())
      consider(root);
  }

  std::vector<Schedule> propose(size_t count) override {
    std::vector<Schedule> chosen;
    while (chosen.size() < count) {
      takeStock();
      auto best = std::ranges::max_element(pool, {}, [&](const Entry &entry) {
        return std::pair(countUncovered(entry), -entry.rank);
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
  using Choice = std::pair<decltype(Schedule().strategy()), std::string>;

  struct Entry {
    Schedule schedule;
    std::vector<Choice> choices;
    double rank = 0;
  };

  std::vector<Choice> choicesOf(const Schedule &schedule) const {
    std::vector<Choice> choices;
    std::string text = schedule.print(context);
    for (llvm::StringRef part : llvm::split(text, ", "))
      if (part.contains(" = "))
        choices.emplace_back(schedule.strategy(), part.split(" = ").first);
    return choices;
  }

  ptrdiff_t countUncovered(const Entry &entry) const {
    if (settled.contains(entry.schedule))
      return 0;
    return std::ranges::count_if(entry.choices, [&](const Choice &choice) {
      return !covered.contains(choice);
    });
  }

  void consider(const Schedule &schedule) {
    if (seen.insert(schedule).second && space.whole().contains(schedule))
      pool.push_back({schedule, choicesOf(schedule), space.rank(schedule)});
  }

  /// The default, and what an earlier run has tried, count too.
  void takeStock() {
    covered.clear();
    std::map<Choice, int> failures;
    for (const Schedule &schedule : settled) {
      for (const Choice &choice : choicesOf(schedule))
        if (!failed.contains(schedule) || ++failures[choice] == maxFailures)
          covered.insert(choice);
      if (expanded.insert(schedule).second)
        for (const Schedule &neighbour : space.whole().changes(schedule))
          consider(neighbour);
    }
  }

  const PrunedSpace &space;
  mlir::MLIRContext *context;
  std::vector<Entry> pool;
  ScheduleSet seen;
  ScheduleSet expanded;
  ScheduleSet failed;
  std::set<Choice> covered;
};

} // namespace

std::unique_ptr<Strategy> makeCoverageSearch(const PrunedSpace &space,
                                             mlir::MLIRContext *context) {
  return std::make_unique<CoverageSearch>(space, context);
}

} // namespace tilewright::tuner
