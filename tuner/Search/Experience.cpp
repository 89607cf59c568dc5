// A kernel's errors are taken from their median, so its baseline, and the clock
// of its day, drop out.

#include "tuner/Search/Experience.h"

#include "runtime/Base/Statistics.h"

namespace tilewright::tuner {

using namespace mlir::tw;

namespace {

constexpr BoostedTrees::Shape treeShape{
    .trees = 60, .depth = 5, .learningRate = 0.12, .caution = 4};
/// In the logarithm of time. Between two strategies, the estimate can be off by
/// an order of magnitude.
constexpr double largestError = 3;
constexpr double errorOfFailure = 0.7;
/// The trees are grown anew when this share of their rows is new.
constexpr double staleShare = 0.15;
/// The slow trials of a kernel count for less, as no search chooses among them.
/// This far behind its faster quarter, they count half.
constexpr double halvingLag = 0.4;
constexpr size_t maxRowsOfKernel = 150;
/// A kernel with fewer trials is not worth reading.
constexpr size_t fewestTrials = 4;

struct TrainingSet {
  void add(std::span<const Observation> observations) {
    std::vector<double> times;
    std::vector<double> errors;
    for (const auto &[description, score] : observations)
      if (score)
        errors.push_back(times.emplace_back(std::log(*score)) -
                         description.features.front());
    double middle = errors.empty() ? 0 : median(errors);
    double fast = times.empty() ? 0 : quantile(times, 0.25);
    auto error = errors.begin();
    for (const auto &[description, score] : observations) {
      rows.push_back(&description.features);
      targets.push_back(float(
          score ? std::clamp(*error++ - middle, -largestError, largestError)
                : errorOfFailure));
      double lag = score ? std::max(std::log(*score) - fast, 0.0) : halvingLag;
      weights.push_back(float(1 / (1 + std::pow(lag / halvingLag, 2))));
    }
  }

  std::vector<const Features *> rows;
  std::vector<float> targets;
  std::vector<float> weights;
};

std::vector<Observation> observe(const KernelSource &kernel,
                                 const Profile &profile,
                                 std::span<const Trial> trials) {
  ScheduleSpace space(kernel.formula(), profile);
  FeatureMaker describe(kernel.formula(), profile);
  std::vector<Observation> observations;
  for (const Trial &trial : thinned(trials, maxRowsOfKernel))
    if (auto schedule = Schedule::parse(trial.schedule);
        schedule && space.contains(*schedule))
      observations.push_back({describe(*schedule), trial.score()});
  return observations;
}

} // namespace

void Experience::recall(Laboratory &lab, const Profile &profile,
                        Precedents &precedents, size_t limit) {
  std::multimap<std::pair<Kinship, double>, const Precedent *> ranked;
  for (const Precedent &record : precedents.all()) {
    double nearest = HUGE_VAL;
    for (const auto &kernel : lab.package.kernels)
      nearest =
          std::min(nearest, octavesApart(kernel->summary, record.summary));
    ranked.emplace(std::pair(record.kinship, nearest), &record);
  }
  size_t examined = 0;
  for (const Precedent *record : llvm::make_second_range(ranked)) {
    lab.worker.watch();
    // Each kernel costs time, also one with no trials left.
    if (rowsSince >= limit || ++examined > limit / fewestTrials)
      break;
    // A near device's trials of a kernel make a farther one's needless.
    if (kernels.contains(record->key))
      continue;
    format::KernelT row;
    row.key = record->key;
    std::vector<Trial> trials = lab.database.trials(record->device, row);
    std::erase_if(trials, [&](const Trial &trial) {
      return trial.baseline != record->baseline ||
             trial.generator != generatorVersion;
    });
    if (trials.size() >= fewestTrials)
      if (const KernelSource *kernel = precedents.kernelOf(*record))
        update(record->key, observe(*kernel, profile, trials));
  }
}

void Experience::update(const std::string &key,
                        std::span<const Observation> observations) {
  std::vector<Observation> kept = thinned(observations, maxRowsOfKernel);
  std::vector<Observation> &known = kernels[key];
  // A few trials here would tell less than many on a related device.
  if (kept.size() < known.size())
    return;
  rowsSince += kept.size() - known.size();
  known = std::move(kept);
}

std::vector<float> Experience::predict(BoostedTrees::Rows rows) {
  if (rowsSince > fewestTrials + staleShare * rowsTrained) {
    TrainingSet set;
    for (const auto &[key, observations] : kernels)
      set.add(observations);
    trees = BoostedTrees(set.rows, set.targets, set.weights, treeShape);
    rowsTrained = set.rows.size();
    rowsSince = 0;
  }
  std::vector<float> values = trees.predict(rows);
  for (auto [value, features] : llvm::zip_equal(values, rows))
    value += features->front();
  return values;
}

} // namespace tilewright::tuner
