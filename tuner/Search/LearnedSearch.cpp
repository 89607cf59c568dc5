// An evolutionary search whose fitness is the cost model's prediction, so that
// it looks at hundreds of schedules for each one that is built. In a round:
//
// 1. the model learns from the trials so far;
// 2. the fastest schedules that were timed are mutated and crossed;
// 3. for a few generations, so are those that the model favours;
// 4. the best are proposed.
//
// The best is that which may well be the fastest: its forecast, less some of
// the forecast's deviation. A model that only sees its favourite cannot learn
// that it is wrong, so every second choice is bolder.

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
/// The deviations by which a choice hopes to beat its forecast.
constexpr double modestHope = 0.75;
constexpr double boldHope = 1.75;
/// After this many trials without a gain, bold choices reach twice as far.
constexpr double patience = 18;
/// Further than this, they would ignore the forecasts' means.
constexpr double maxReach = 3;
/// A ratio of times that counts as a gain.
constexpr double gain = 0.98;
/// The next are in the units of a Forecast.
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
    CostModel model(experience, observations);
    // A caller that asks again, having learnt nothing, gets the next best.
    if (observations.size() != bredAt || population.size() < count)
      breed(model);
    rate(model, false);
    std::vector<Schedule> chosen = choose(model, count, settled);
    settled.insert(chosen.begin(), chosen.end());
    cull();
    return chosen;
  }

private:
  struct Member {
    Schedule schedule;
    Description description;
    size_t shape = 0;
    /// Added to each forecast.
    double hope = 0;
    double expected = 0;
    std::optional<Forecast> forecast;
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

  void breed(const CostModel &model) {
    bredAt = observations.size();
    if (seen.size() > maxSeen)
      forget();
    int generations = mutated.empty() ? firstGenerations : laterGenerations;
    breedTimed();
    addRandom();
    for (int generation = 0; generation < generations; ++generation) {
      rate(model, generation == 0);
      for (const Schedule &parent :
           choose(model, parentsPerGeneration, mutated))
        mutate(parent);
    }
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

  void rate(const CostModel &model, bool isNewModel) {
    std::vector<Member *> members;
    std::vector<const Features *> rows;
    for (Member &member : population)
      if (isNewModel || !member.forecast)
        rows.push_back(&members.emplace_back(&member)->description.features);
    for (auto [member, expected] :
         llvm::zip_equal(members, experience.predict(rows))) {
      member->expected = expected;
      member->forecast = model.forecast(member->description.traits, expected);
    }
  }

  /// For what a bold choice would teach the run's other kernels too.
  double bonusOf(const Member &member,
                 std::map<size_t, size_t> &shapeTrials) const {
    bool isForeign = isForGpu && !strategies.contains(member.schedule->name());
    return shapeBonus / std::sqrt(1.0 + shapeTrials[member.shape]) +
           (isForeign ? strategyBonus : 0);
  }

  /// Each choice takes some doubt from those like it, so that the next differs.
  std::vector<Schedule> choose(CostModel model, size_t count,
                               const ScheduleSet &taken) {
    std::normal_distribution<double> noise(0, drawNoise);
    std::vector<std::pair<const Member *, double>> open;
    for (const Member &member : population)
      if (!taken.contains(member.schedule))
        open.emplace_back(&member, member.hope + noise(generator));
    std::map<size_t, size_t> shapeTrials = experience.shapeTrials;
    double reach = std::min(std::sqrt(1 + 3 * fruitless / patience), maxReach);
    std::vector<Schedule> chosen;
    while (chosen.size() < count && !open.empty()) {
      bool isBold = chosen.size() % 2 == 1;
      double deviations = isBold ? reach * boldHope : modestHope;
      auto best = open.begin();
      double lowest = HUGE_VAL;
      for (auto at = open.begin(); at != open.end(); ++at) {
        const Member &member = *at->first;
        double offset =
            at->second - (isBold ? reach * bonusOf(member, shapeTrials) : 0);
        // Deviations only shrink, so the forecast on record is a bound.
        if (member.forecast->hoping(deviations) + offset >= lowest)
          continue;
        double value =
            model.forecast(member.description.traits, member.expected)
                .hoping(deviations) +
            offset;
        if (value < lowest)
          std::tie(lowest, best) = std::pair(value, at);
      }
      const Member &member = *best->first;
      model.anticipate(member.description.traits, member.expected);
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
    std::ranges::stable_sort(population, {}, [](const Member &m) {
      return m.forecast->hoping(modestHope) + m.hope;
    });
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
  /// How many there were when the population last grew.
  std::optional<size_t> bredAt;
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
