// The contest whose challengers a search proposes, and the compiler
// generates.

#include "tuner/Search/KernelSearch.h"

#include "compiler/Records/ChooseSchedule.h"
#include "runtime/Base/Checksum.h"
#include "runtime/Execution/Selection.h"
#include "tuner/Search/CodeAllowance.h"
#include "tuner/Search/SampleProblem.h"
#include "tuner/Search/Search.h"

#include <thread>

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

/// The search is told of the winners of this many similar kernels, within this
/// many doublings.
constexpr size_t precedentCount = 6;
constexpr double precedentReach = 10;
/// Recorded trials that the model reads for each second of the budget, and at
/// most.
constexpr double recallRate = 50;
constexpr double maxRecalled = 5000;
/// A package's untuned schedule is timed unless its estimate is this many times
/// the default's.
constexpr double plausible = 1.6;
/// A ratio of times that noise does not explain.
constexpr double clearGain = 0.9;

/// How long a candidate's code may be, in operations for each second of its
/// kernel's time. PoCL builds about three times as many.
constexpr double driverOperations = 300;
constexpr double hostOperations = 600;

/// What the searches of one run share.
class Campaign {
public:
  Campaign(Workspace &workspace, const Profile &profile,
           const SearchOptions &options, double seconds)
      : workspace(workspace), profile(profile), options(options),
        seconds(seconds) {}

  /// The first call reads the database.
  Precedents &recall(Laboratory &lab) {
    if (!precedents)
      experience.recall(lab, profile,
                        precedents.emplace(workspace, profile, lab.records),
                        size_t(std::min(recallRate * seconds, maxRecalled)));
    return *precedents;
  }

  /// What `compile` would have borrowed before this run had any winner, since a
  /// winner of the kernel's own puts an end to that.
  std::optional<Schedule> borrowed(Laboratory &lab,
                                   const KernelSource &kernel) {
    if (!lenders)
      lenders.emplace(workspace, profile, lab.records);
    Pick pick = chooseSchedule(kernel, profile, lab.records, *lenders);
    return pick.lender ? std::optional(pick.schedule) : std::nullopt;
  }

  double secondsPerKernel() const { return seconds / double(kernelCount); }

  Workspace &workspace;
  const Profile &profile;
  const SearchOptions &options;
  Experience experience;
  size_t kernelCount = 0;

private:
  double seconds;
  std::optional<Precedents> precedents;
  /// Never refreshed.
  std::optional<Precedents> lenders;
};

class KernelSearch final : public Contest {
public:
  KernelSearch(Laboratory &lab, size_t number, Campaign &campaign)
      : Contest(lab, number), campaign(campaign), workspace(campaign.workspace),
        profile(campaign.profile), source(workspace, kernel),
        space(source.formula(), profile), standard(space.defaultSchedule()),
        cycles(space.estimate(standard)) {
    ++campaign.kernelCount;
  }

  double estimatedCost() const override { return cycles; }

private:
  using Allowance = CodeAllowance<Schedule>;

  format::VariantT makeStandard() override {
    if (standardCode.launches.empty())
      standardCode = source.generate(standard, profile);
    return standardCode;
  }

  std::shared_ptr<Problem> wholeProblem() override {
    return makeProblem(workspace, kernel, signs, [&] { lab.worker.watch(); });
  }

  std::shared_ptr<Problem> quickProblem() {
    std::optional<format::ExampleT> example =
        sampleKernel(source, kernel, signs);
    if (!example)
      return wholeProblem();
    return std::make_shared<Problem>(Problem{.kernel = kernel,
                                             .example = std::move(example),
                                             .standard = makeStandard()});
  }

  std::shared_ptr<Problem> openingProblem() override {
    if (!firstProblem)
      firstProblem = quickProblem();
    return firstProblem;
  }

  void start() override {
    format::VariantT variant = makeStandard();
    programs.insert(source.outline(standard).hash);
    Measurement first = measureStandard(variant, openingProblem());
    // Dividing by a sum that nearly cancels magnifies its rounding error.
    if (first.outcome == Outcome::WrongResult) {
      signs = Signs::Positive;
      first = measureStandard(variant, wholeProblem());
    }
    firstProblem.reset();
    if (!open(first, profile.keepsToFamily ? variant.schedule : ""))
      return;
    defendIncumbents();
    for (const std::string &text : campaign.options.auditions)
      if (std::optional<Schedule> schedule = parse(text))
        audition(source.generate(*schedule, profile));
  }

  std::optional<Schedule> parse(const std::string &text) const {
    std::optional<Schedule> schedule = Schedule::parse(text);
    return schedule && space.contains(*schedule) ? schedule : std::nullopt;
  }

  /// On all cores. A schedule that the compiler fails on is one more failed
  /// trial.
  std::vector<std::optional<format::VariantT>>
  generate(llvm::ArrayRef<Schedule> schedules) {
    std::vector<std::optional<format::VariantT>> variants(schedules.size());
    std::vector<std::string> failures(schedules.size());
    const std::thread::id caller = std::this_thread::get_id();
    workspace.forEachInParallel(schedules.size(), [&](Workspace &own,
                                                      size_t i) {
      try {
        variants[i] = KernelSource(own, kernel).generate(schedules[i], profile);
      } catch (const Error &error) {
        failures[i] = error.what();
      }
      // Host code can take seconds to generate.
      if (std::this_thread::get_id() == caller)
        lab.worker.watch();
    });
    for (auto [schedule, variant, failure] :
         llvm::zip(schedules, variants, failures))
      if (!variant)
        reject(schedule.text(), failure);
    return variants;
  }

  /// What the package runs on this device, if that may beat the default.
  std::optional<Schedule> shippedSchedule() const {
    if (!canRun(lab.package, device()) || profile.keepsToFamily)
      return std::nullopt;
    const format::ChoiceT &choice =
        *rankTargets(lab.package, device()).front()->choices[number];
    std::optional<Schedule> schedule = parse(choice.variant->schedule);
    bool isRival = schedule && *schedule != standard &&
                   (choice.origin != format::Origin::Default ||
                    space.estimate(*schedule) < plausible * cycles);
    return isRival ? schedule : std::nullopt;
  }

  /// Of each, only the schedule is taken. The best earlier trial is among them,
  /// as one failed measurement may have cost it its place.
  void defendIncumbents() {
    std::vector<std::optional<Schedule>> incumbents;
    for (const Winner &winner : lab.winners(kernel))
      if (!profile.keepsToFamily || parse(winner.baseline) == standard)
        incumbents.push_back(parse(winner.variant.schedule));
    incumbents.push_back(shippedSchedule());
    if (!campaign.options.isBlind)
      incumbents.push_back(campaign.borrowed(lab, source));
    if (auto fastest = std::ranges::min_element(
            scores, {}, [](const auto &entry) { return entry.second; });
        fastest != scores.end() && fastest->second < clearGain)
      incumbents.push_back(parse(fastest->first));
    std::vector<Schedule> distinct;
    for (const std::optional<Schedule> &schedule : incumbents)
      if (schedule && !llvm::is_contained(distinct, *schedule))
        distinct.push_back(*schedule);
    for (std::optional<format::VariantT> &variant : generate(distinct))
      if (variant)
        defend(std::move(*variant));
  }

  /// What has won for this kernel on related devices and for similar kernels,
  /// which includes this run's winners so far.
  void suggestPrecedents() {
    const SearchOptions &options = campaign.options;
    if (options.strategy != StrategyKind::Learned || options.isBlind ||
        profile.keepsToFamily)
      return;
    Precedents &precedents = campaign.recall(lab);
    precedents.refresh();
    auto records = precedents.alike(source, precedentCount, precedentReach);
    for (const Precedent &record : precedents.all())
      if (record.key == kernel.key)
        records.push_back(&record);
    for (const Precedent *record : records)
      for (const Schedule &schedule :
           precedents.adapt(*record, source.formula()))
        search->suggest(schedule, record->ratio);
  }

  std::unique_ptr<Search> makeSearch() {
    const SearchOptions &options = campaign.options;
    pruned.emplace(source.formula(), profile);
    uint64_t seed = Digest().add(options.seed, kernel.key, oldTrials()).value();
    if (options.strategy == StrategyKind::Random)
      return makeRandomSearch(*pruned, seed);
    if (options.strategy == StrategyKind::Exhaustive)
      return makeExhaustiveSearch(*pruned);
    if (options.strategy == StrategyKind::Coverage)
      return makeCoverageSearch(*pruned);
    if (options.isBlind)
      campaign.experience.holdOut(kernel.key);
    campaign.recall(lab);
    return makeLearnedSearch(
        *pruned, source, profile, campaign.experience,
        options.isBlind ? std::vector<Schedule>() : pruned->roots(), seed);
  }

  void review(const std::string &text) override {
    std::optional<Schedule> schedule = parse(text);
    // A search that is made later is told the whole history.
    if (!schedule || !search)
      return;
    search->settle(*schedule);
    if (!campaign.options.isBlind || *schedule != standard)
      search->learn(*schedule, scores.contains(text)
                                   ? std::optional(scores.at(text))
                                   : std::nullopt);
  }

  std::vector<format::VariantT> propose(size_t count) override {
    if (!campaign.options.auditions.empty())
      return {};
    if (!search) {
      search = makeSearch();
      // The plain searches promise to take what comes.
      if (campaign.options.strategy == StrategyKind::Learned)
        allowance = {campaign.secondsPerKernel() *
                         (profile.isHost() ? hostOperations : driverOperations),
                     source.outline(standard).operations};
      for (const std::string &text : history)
        review(text);
    }
    suggestPrecedents();
    std::vector<format::VariantT> variants;
    while (variants.empty()) {
      std::vector<Schedule> chosen =
          allowance.choose(count, [&](size_t wanted) { return offer(wanted); });
      if (chosen.empty())
        break;
      for (auto [schedule, variant] : llvm::zip(chosen, generate(chosen)))
        if (variant)
          variants.push_back(std::move(*variant));
        else
          search->learn(schedule, std::nullopt);
    }
    return variants;
  }

  /// Up to `count` of the search's next schedules whose code is new.
  Allowance::Offers offer(size_t count) {
    Allowance::Offers offers;
    for (bool isLeft = true; isLeft && offers.empty(); lab.worker.watch()) {
      std::vector<Schedule> proposed = search->propose(count);
      isLeft = !proposed.empty();
      for (const Schedule &schedule : proposed)
        if (auto [length, hash] = source.outline(schedule);
            programs.insert(hash).second)
          offers.emplace_back(length, schedule);
    }
    return offers;
  }

  Campaign &campaign;
  Workspace &workspace;
  const Profile &profile;
  KernelSource source;
  ScheduleSpace space;
  Schedule standard;
  format::VariantT standardCode;
  /// Kept until the contest has started.
  std::shared_ptr<Problem> firstProblem;
  Signs signs = Signs::Mixed;
  double cycles;
  /// Made at the first trial, which many of a model's kernels never get.
  std::optional<PrunedSpace> pruned;
  std::unique_ptr<Search> search;
  /// Hashes of the code that was tried, which different schedules may share.
  std::set<size_t> programs;
  Allowance allowance;
};

} // namespace

Progress searchSchedules(Workspace &workspace, const format::PackageT &package,
                         const Profile &profile, Worker &worker,
                         const TuningOptions &options,
                         const SearchOptions &search) {
  Campaign campaign(workspace, profile, search, options.budget.count());
  return holdContests(
      package, worker, options, [&](Laboratory &lab, size_t kernel) {
        return std::make_unique<KernelSearch>(lab, kernel, campaign);
      });
}

} // namespace tilewright::tuner
