// An evolutionary search whose fitness is the cost model's prediction, so that
// it looks at hundreds of schedules for each one that is built. In a round:
//
// 1. the model learns from the trials so far;
// 2. the fastest schedules that were timed are mutated and crossed;
// 3. for a few generations, so are those that the model favours;
// 4. the best are proposed.
//
// A model that only sees its favourite cannot learn that it is wrong, so every
// second choice is bold: it prefers shapes of tile that have had few trials.

#include "tuner/Search/Search.h"

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

constexpr size_t randomFounders = 12;
constexpr size_t timedParents = 3;
/// While no schedule is known to have been mutated, and later.
constexpr int firstGenerations = 6;
constexpr int laterGenerations = 3;
constexpr size_t parentsPerGeneration = 2;
constexpr size_t maxPopulation = 500;
/// Beyond this, the search forgets which schedules it has looked at.
constexpr size_t maxSeen = 20000;
/// After this many trials without a gain, bold choices reach twice as far.
constexpr double patience = 18;
/// Further than this, they would ignore the forecasts.
constexpr double maxReach = 3;
/// A ratio of times that counts as a gain.
constexpr double gain = 0.98;
/// The share of an expected difference that trials bear out.
constexpr double trust = 0.5;
/// The next are in the logarithm of time. Beyond this far behind the best
/// trial, forecasts are drawn together, as it matters little how slow they are.
constexpr double knee = 0.3;
/// For a shape that no kernel has tried. The estimate is often this far off for
/// a whole shape on a device that it was not fitted to.
constexpr double shapeBonus = 0.06;
constexpr double drawNoise = 0.005;
/// For a strategy that has had no trial on a GPU, whose estimate barely
/// compares two.
constexpr double strategyBonus = 0.5;
/// The share of a suggestion's gain elsewhere that is hoped for here.
constexpr double carriedGain = 0.5;

class LearnedSearch final : public Search {
public:
  LearnedSearch(const PrunedSpace &space, const KernelSource &kernel,
                const Profile &profile, Experience &experience,
                const std::vector<Schedule> &founders, uint64_t seed)
      : space(space), key(kernel.key()), describe(kernel.formula(), profile),
        experience(experience), generator(seed), isForGpu(!profile.isCpu()) {
    for (const Schedule &founder : founders)
      if (seen.insert(founder).second)
        adopt(founder);
    for (size_t i = founders.size(); i < randomFounders; ++i)
      addRandom();
  }

  void learn(const Schedule &schedule, std::optional<double> score) override {
    observations.push_back({describe(schedule), score});
    ++experience.shapeTrials[schedule->shape()];
    strategies.insert(schedule->name());
    ++fruitless;
    if (score && (timed.empty() || *score < gain * timed.begin()->first))
      fruitless = 0;
    if (score)
      timed.emplace(*score, schedule);
  }

  void suggest(const Schedule &schedule, double score) override {
    if (settled.contains(schedule))
      return;
    seen.insert(schedule);
    auto known = std::ranges::find(population, schedule, &Member::schedule);
    Member &member = known != population.end() ? *known : adopt(schedule);
    member.hope = std::min(member.hope, carriedGain * std::log(score));
  }

  std::vector<Schedule> propose(size_t count) override {
    experience.update(key, observations);

    if (seen.size() > maxSeen)
      forget();
    int generations = mutated.empty() ? firstGenerations : laterGenerations;
    breedTimed();
    addRandom();
    for (int generation = 0; generation < generations; ++generation) {
      rate(generation == 0);
      for (const Schedule &parent : choose(parentsPerGeneration, mutated))
        mutate(parent);
    }
    rate(false);
    std::vector<Schedule> chosen = choose(count, settled);
    settled.insert(chosen.begin(), chosen.end());
    cull();
    return chosen;
  }

private:
  struct Member {
    Schedule schedule;
    Features features;
    size_t shape = 0;
    /// Added to each forecast.
    double hope = 0;
    std::optional<double> forecast;
  };

  Member &adopt(const Schedule &schedule) {
    return population.emplace_back(
        Member{schedule, describe(schedule), schedule->shape()});
  }

  void addRandom() {
    if (Schedule drawn = space.draw(generator); seen.insert(drawn).second)
      adopt(drawn);
  }

  void mutate(const Schedule &parent) {
    if (!mutated.insert(parent).second)
      return;
    for (const Schedule &child : space.expand(parent, seen))
      adopt(child);
  }

  void breedTimed() {
    std::vector<const Schedule *> parents;
    for (const auto &[score, schedule] : timed)
      if (parents.size() < timedParents)
        parents.push_back(&schedule);
    for (const Schedule *a : parents) {
      mutate(*a);
      for (const Schedule *b : parents)
        if ((*a)->name() == (*b)->name())
          if (Schedule child = space.whole().crossed(*a, *b);
              seen.insert(child).second && space.admits(child))
            adopt(child);
    }
  }

  void rate(bool isNewModel) {
    std::vector<Member *> members;
    std::vector<const Features *> rows;
    for (Member &member : population)
      if (isNewModel || !member.forecast)
        rows.push_back(&members.emplace_back(&member)->features);
    double origin = 0;
    if (!timed.empty()) {
      const Features best = describe(timed.begin()->second);
      origin = experience.predict(std::array{&best}).front();
    }
    for (auto [member, expected] :
         llvm::zip_equal(members, experience.predict(rows))) {
      double lag = expected - origin;
      member->forecast =
          std::min(trust * lag, knee * std::log1p(std::max(lag, 0.0) / knee));
    }
  }

  /// For what a bold choice would teach the run's other kernels too.
  double bonusOf(const Member &member,
                 std::map<size_t, size_t> &shapeTrials) const {
    bool isForeign = isForGpu && !strategies.contains(member.schedule->name());
    return shapeBonus / std::sqrt(1.0 + shapeTrials[member.shape]) +
           (isForeign ? strategyBonus : 0);
  }

  std::vector<Schedule> choose(size_t count, const ScheduleSet &taken) {
    std::normal_distribution<double> noise(0, drawNoise);
    std::vector<std::pair<const Member *, double>> open;
    for (const Member &member : population)
      if (!taken.contains(member.schedule))
        open.emplace_back(&member,
                          *member.forecast + member.hope + noise(generator));
    std::map<size_t, size_t> shapeTrials = experience.shapeTrials;
    double reach = std::min(std::sqrt(1 + 3 * fruitless / patience), maxReach);
    std::vector<Schedule> chosen;
    while (chosen.size() < count && !open.empty()) {
      bool isBold = chosen.size() % 2 == 1;
      auto best = std::ranges::min_element(open, {}, [&](const auto &entry) {
        return entry.second -
               (isBold ? reach * bonusOf(*entry.first, shapeTrials) : 0);
      });
      const Member &member = *best->first;
      ++shapeTrials[member.shape];
      chosen.push_back(member.schedule);
      open.erase(best);
    }
    return chosen;
  }

  /// The best of each shape outlasts the others, as the model may yet come
  /// round to it.
  void cull() {
    std::erase_if(population, [&](const Member &m) {
      return settled.contains(m.schedule);
    });
    std::ranges::stable_sort(
        population, {}, [](const Member &m) { return *m.forecast + m.hope; });
    std::set<size_t> represented;
    size_t place = 0;
    std::erase_if(population, [&](const Member &m) {
      bool isFirst = represented.insert(m.shape).second;
      return place++ >= maxPopulation && !isFirst;
    });
  }

  void forget() {
    mutated.clear();
    seen.clear();
    while (population.size() > maxPopulation)
      population.pop_back();
    for (const Member &member : population)
      seen.insert(member.schedule);
  }

  const PrunedSpace &space;
  std::string key;
  FeatureMaker describe;
  Experience &experience;
  std::mt19937_64 generator;
  bool isForGpu;
  std::set<llvm::StringRef> strategies;
  std::vector<Member> population;
  ScheduleSet seen;
  ScheduleSet mutated;
  std::vector<Observation> observations;
  std::multimap<double, Schedule> timed;
  size_t fruitless = 0;
};

} // namespace

std::unique_ptr<Search>
makeLearnedSearch(const PrunedSpace &space, const KernelSource &kernel,
                  const Profile &profile, Experience &experience,
                  const std::vector<Schedule> &founders, uint64_t seed) {
  return std::make_unique<LearnedSearch>(space, kernel, profile, experience,
                                         founders, seed);
}

} // namespace tilewright::tuner
