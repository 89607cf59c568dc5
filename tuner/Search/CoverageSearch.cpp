// A greedy cover. A schedule's text names the choices that it makes, so a new
// choice is covered with no change here.

#include "tuner/Search/Strategy.h"

#include <set>

#include "llvm/ADT/StringExtras.h"

namespace tilewright::tuner {
namespace {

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
      // What a default or an earlier run has covered leads on to the rest too.
      for (const Schedule &schedule : settled)
        cover(schedule);
      auto best = std::ranges::max_element(pool, {}, [&](const Entry &entry) {
        return std::pair(countUncovered(entry.choices), -entry.rank);
      });
      if (best == pool.end() || countUncovered(best->choices) == 0)
        break;
      settle(chosen.emplace_back(best->schedule));
    }
    return chosen;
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

  ptrdiff_t countUncovered(const std::vector<Choice> &choices) const {
    return std::ranges::count_if(choices, [&](const Choice &choice) {
      return !covered.contains(choice);
    });
  }

  void consider(const Schedule &schedule) {
    if (!seen.insert(schedule).second)
      return;
    std::vector<Choice> choices = choicesOf(schedule);
    if (countUncovered(choices) > 0 && space.whole().contains(schedule))
      pool.push_back({schedule, std::move(choices), space.rank(schedule)});
  }

  void cover(const Schedule &schedule) {
    if (!expanded.insert(schedule).second)
      return;
    for (Choice &choice : choicesOf(schedule))
      covered.insert(std::move(choice));
    for (const Schedule &neighbour : space.whole().changes(schedule))
      consider(neighbour);
  }

  const PrunedSpace &space;
  mlir::MLIRContext *context;
  std::vector<Entry> pool;
  ScheduleSet seen;
  ScheduleSet expanded;
  std::set<Choice> covered;
};

} // namespace

std::unique_ptr<Strategy> makeCoverageSearch(const PrunedSpace &space,
                                             mlir::MLIRContext *context) {
  return std::make_unique<CoverageSearch>(space, context);
}

} // namespace tilewright::tuner
