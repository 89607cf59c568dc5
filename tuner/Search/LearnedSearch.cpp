// An evolutionary search whose fitness is the cost model's prediction, so that
// it looks at hundreds of schedules for each one that is built. In a round:
//
// 1. the model learns from the trials so far;
// 2. the fastest schedules that were timed are mutated and crossed;
// 3. for a few generations, so are those that the model favours;
// 4. the best are proposed, with a bonus for tiles that few trials have had.
//
// Every second choice, of a parent or of a trial, is of a tile that has not had
// one. A model that only sees its favourite cannot learn that it is wrong.

#include "tuner/Search/Strategy.h"

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

constexpr size_t randomFounders = 12;
constexpr size_t timedParents = 3;
/// In the first round, and in later ones.
constexpr int firstGenerations = 6;
constexpr int laterGenerations = 3;
constexpr size_t parentsPerGeneration = 2;
constexpr size_t maxPopulation = 500;
/// Beyond this, the search forgets which schedules it has looked at.
constexpr size_t maxSeen = 20000;
/// These are in the logarithm of time, as predictions are.
constexpr double noveltyBonus = 0.1;
/// For a shape that no kernel has tried. The estimate is often this far off for
/// a whole shape on a device that it was not fitted to.
constexpr double shapeBonus = 0.2;
constexpr double drawNoise = 0.015;
/// For a strategy that has had no trial on a GPU, whose estimate barely
/// compares two.
constexpr double strategyBonus = 1;
/// The share of a suggestion's gain elsewhere that is hoped for here.
constexpr double carriedGain = 0.7;

/// `tiled`, with the blocks and orders of `nested`.
Schedule crossed(Schedule tiled, const Schedule &nested) {
  std::tie(tiled.block, tiled.order, tiled.taskOrder, tiled.group,
           tiled.prefetch) =
      std::tie(nested.block, nested.order, nested.taskOrder, nested.group,
               nested.prefetch);
  return tiled;
}

/// Schedules of one lineage have the same innermost code, and mostly much the
/// same time.
size_t lineageOf(const Schedule &s) {
  return llvm::hash_combine(s.vectorLoop, s.vectorWidth, s.winograd, s.team,
                            llvm::ArrayRef(s.tile).take_front(s.block.size()),
                            llvm::ArrayRef(s.groupTile),
                            llvm::ArrayRef(s.itemTile));
}

class LearnedSearch final : public Strategy {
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
    ++lineages[lineageOf(schedule)];
    ++experience.shapeTrials[schedule.shape()];
    strategies.insert(schedule.strategy());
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
    if (seen.size() > maxSeen)
      forget();
    breedTimed();
    addRandom();
    int generations =
        observations.size() < 2 ? firstGenerations : laterGenerations;
    for (int generation = 0; generation < generations; ++generation) {
      rate(model, generation == 0);
      for (Member &parent : choose(parentsPerGeneration, /*asParents=*/true))
        mutate(parent.schedule);
    }
    rate(model, false);
    std::vector<Schedule> chosen;
    for (Member &member : choose(count, /*asParents=*/false))
      chosen.push_back(*settled.insert(member.schedule).first);
    cull();
    return chosen;
  }

private:
  struct Member {
    Schedule schedule;
    Features features;
    size_t lineage = 0;
    size_t shape = 0;
    /// Added to each prediction.
    double hope = 0;
    std::optional<double> predicted;
  };

  Member &adopt(const Schedule &schedule) {
    return population.emplace_back(Member{
        schedule, describe(schedule), lineageOf(schedule), schedule.shape()});
  }

  void addRandom() {
    if (Schedule drawn = space.draw(generator); seen.insert(drawn).second)
      adopt(drawn);
  }

  void mutate(const Schedule &parent) {
    if (!mutated.insert(parent).second)
      return;
    ++mutations[lineageOf(parent)];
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
        if (a->strategy() == b->strategy())
          if (auto child = space.whole().fitted(crossed(*a, *b));
              child && seen.insert(*child).second && space.admits(*child))
            adopt(*child);
    }
  }

  void rate(const CostModel &model, bool isNewModel) {
    std::vector<Member *> members;
    std::vector<const Features *> rows;
    for (Member &member : population)
      if (isNewModel || !member.predicted)
        rows.push_back(&members.emplace_back(&member)->features);
    for (auto [member, predicted] :
         llvm::zip_equal(members, model.predict(rows)))
      member->predicted = predicted + member->hope;
  }

  /// Each one that is chosen counts against its lineage for the next.
  std::vector<Member> choose(size_t count, bool asParents) {
    std::normal_distribution<double> noise(0, drawNoise);
    std::vector<std::pair<const Member *, double>> open;
    for (const Member &member : population)
      if (!(asParents ? mutated : settled).contains(member.schedule))
        open.emplace_back(&member, *member.predicted + noise(generator));
    std::map<size_t, size_t> turns = asParents ? mutations : lineages;
    std::map<size_t, size_t> shapes = experience.shapeTrials;
    std::vector<Member> chosen;
    while (chosen.size() < count && !open.empty()) {
      bool explores = chosen.size() % 2 == 1;
      auto best = std::ranges::min_element(open, {}, [&](const auto &entry) {
        size_t had = turns[entry.first->lineage];
        bool isForeign = explores && isForGpu &&
                         !strategies.contains(entry.first->schedule.strategy());
        double bonus = noveltyBonus / std::sqrt(1.0 + had);
        if (explores)
          bonus += shapeBonus / std::sqrt(1.0 + shapes[entry.first->shape]);
        return std::pair(explores && had > 0,
                         entry.second - bonus -
                             (isForeign ? strategyBonus : 0));
      });
      ++turns[chosen.emplace_back(*best->first).lineage];
      ++shapes[chosen.back().shape];
      open.erase(best);
    }
    return chosen;
  }

  /// The best of each lineage outlasts the others, as the model may yet come
  /// round to it.
  void cull() {
    std::erase_if(population, [&](const Member &m) {
      return settled.contains(m.schedule);
    });
    std::ranges::stable_sort(population, {}, &Member::predicted);
    std::set<size_t> represented;
    size_t place = 0;
    std::erase_if(population, [&](const Member &m) {
      bool isFirst = represented.insert(m.lineage).second;
      return place++ >= maxPopulation && !isFirst;
    });
  }

  void forget() {
    mutated.clear();
    seen.clear();
    population.resize(std::min(population.size(), maxPopulation));
    for (const Member &member : population)
      seen.insert(member.schedule);
  }

  const PrunedSpace &space;
  std::string key;
  FeatureMaker describe;
  Experience &experience;
  std::mt19937_64 generator;
  bool isForGpu;
  std::set<decltype(Schedule().strategy())> strategies;
  std::vector<Member> population;
  ScheduleSet seen;
  ScheduleSet mutated;
  std::vector<Observation> observations;
  std::multimap<double, Schedule> timed;
  /// The trials of each lineage, and its members that were mutated.
  std::map<size_t, size_t> lineages;
  std::map<size_t, size_t> mutations;
};

} // namespace

std::unique_ptr<Strategy>
makeLearnedSearch(const PrunedSpace &space, const KernelSource &kernel,
                  const Profile &profile, Experience &experience,
                  const std::vector<Schedule> &founders, uint64_t seed) {
  return std::make_unique<LearnedSearch>(space, kernel, profile, experience,
                                         founders, seed);
}

} // namespace tilewright::tuner
