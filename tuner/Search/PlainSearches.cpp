// The searches that learn nothing, against which the learned one is judged.

#include "tuner/Search/Search.h"

namespace tilewright::tuner {
namespace {

/// After this many known schedules in a row, the space counts as spent.
constexpr int maxRepeats = 100;

class RandomSearch final : public Search {
public:
  RandomSearch(const PrunedSpace &space, uint64_t seed)
      : space(space), generator(seed) {}

  std::vector<Schedule> propose(size_t count) override {
    std::vector<Schedule> chosen;
    for (int repeats = 0; chosen.size() < count && repeats < maxRepeats;
         ++repeats)
      if (Schedule schedule = space.draw(generator);
          settled.insert(schedule).second) {
        chosen.push_back(schedule);
        repeats = 0;
      }
    return chosen;
  }

private:
  const PrunedSpace &space;
  std::mt19937_64 generator;
};

class ExhaustiveSearch final : public Search {
public:
  explicit ExhaustiveSearch(const PrunedSpace &space) : space(space) {
    for (const Schedule &root : space.roots())
      if (seen.insert(root).second)
        frontier.emplace(space.rank(root), root);
  }

  std::vector<Schedule> propose(size_t count) override {
    std::vector<Schedule> chosen;
    while (chosen.size() < count && !frontier.empty()) {
      Schedule next = std::move(frontier.extract(frontier.begin()).mapped());
      for (const Schedule &other : space.expand(next, seen))
        frontier.emplace(space.rank(other), other);
      if (!settled.contains(next))
        chosen.push_back(next);
    }
    return chosen;
  }

private:
  const PrunedSpace &space;
  ScheduleSet seen;
  std::multimap<double, Schedule> frontier;
};

} // namespace

std::unique_ptr<Search> makeRandomSearch(const PrunedSpace &space,
                                         uint64_t seed) {
  return std::make_unique<RandomSearch>(space, seed);
}

std::unique_ptr<Search> makeExhaustiveSearch(const PrunedSpace &space) {
  return std::make_unique<ExhaustiveSearch>(space);
}

} // namespace tilewright::tuner
