// Trees need many rows, and cannot say what they do not know. So a kernel's own
// few trials feed a Gaussian process of the errors that the trees leave.

#include "tuner/Search/CostModel.h"

namespace tilewright::tuner {
namespace {

/// The share of an expected difference that trials bear out, and how much that
/// share differs between kernels.
constexpr double trust = 0.5;
constexpr double trustDeviation = 0.25;
/// These are in the logarithm of time. An expected difference is doubted only
/// up to this, or the hopeless would be the most worth trying.
constexpr double largestLead = 0.4;
constexpr double timingNoise = 0.025;
/// Beyond this far behind the best trial, times are drawn together.
constexpr double knee = 0.3;
constexpr double lagOfFailure = 1;
/// For what all the kernel's schedules share. It only has to be large.
constexpr double commonVariance = 1;
/// The typical roughness counts as this many trials.
constexpr double typicalTrials = 3;
/// The model keeps the fastest trials, and others evenly, as a forecast's cost
/// grows with the square of their number.
constexpr size_t fastestTrials = 60;
constexpr size_t otherTrials = 100;

double drawnTogether(double lag) { return knee * std::log1p(lag / knee); }

/// The forecast for a schedule that is like none tried.
double priorOf(double lag) {
  return lag > 0 ? std::min(trust * lag, drawnTogether(lag)) : trust * lag;
}

/// The fastest is first.
std::vector<const Observation *> sample(std::span<const Observation> all) {
  auto pointers = llvm::make_pointer_range(all);
  std::vector<const Observation *> ranked(pointers.begin(), pointers.end());
  std::ranges::stable_sort(ranked, {}, [](const Observation *trial) {
    return trial->score.value_or(HUGE_VAL);
  });
  if (ranked.size() > fastestTrials) {
    auto others = thinned<const Observation *>(
        std::span(ranked).subspan(fastestTrials), otherTrials);
    ranked.resize(fastestTrials);
    llvm::append_range(ranked, others);
  }
  return ranked;
}

} // namespace

CostModel::CostModel(Experience &experience, std::span<const Observation> own) {
  std::vector<const Observation *> trials = sample(own);
  if (trials.empty())
    return;
  std::vector<const Features *> rows;
  rows.reserve(trials.size());
  for (const Observation *trial : trials)
    rows.push_back(&trial->description.features);
  std::vector<float> expectations = experience.predict(rows);
  origin = expectations.front();
  double best = trials.front()->score.value_or(1);
  for (auto [trial, expected] : llvm::zip_equal(trials, expectations)) {
    double lag = trial->score ? std::log(*trial->score / best) : lagOfFailure;
    add(pointOf(trial->description.traits, expected),
        drawnTogether(lag) - priorOf(expected - origin));
  }
  // Trials that went as expected do not show that others would.
  roughness = std::sqrt(std::max((typicalTrials + errors.surprise()) /
                                     (typicalTrials + trials.size() - 1),
                                 1.0));
}

CostModel::Point CostModel::pointOf(const Traits &traits,
                                    double expected) const {
  return {&traits, std::clamp(expected - origin, -largestLead, largestLead)};
}

std::vector<double> CostModel::covariancesOf(const Point &point) const {
  auto with = [&](const Point &other) {
    return commonVariance + point.traits->covariance(*other.traits) +
           trustDeviation * trustDeviation * point.lead * other.lead;
  };
  std::vector<double> covariances(points.size() + 1, with(point));
  std::ranges::transform(points, covariances.begin(), with);
  return covariances;
}

void CostModel::add(const Point &point, double error) {
  std::vector<double> covariances = covariancesOf(point);
  covariances.back() += timingNoise * timingNoise;
  errors.observe(std::move(covariances), error);
  points.push_back(point);
}

Forecast CostModel::forecast(const Traits &traits, double expected) const {
  auto [error, variance] = errors.at(covariancesOf(pointOf(traits, expected)));
  return {priorOf(expected - origin) + error, roughness * std::sqrt(variance)};
}

void CostModel::anticipate(const Traits &traits, double expected) {
  Point point = pointOf(traits, expected);
  add(point, errors.at(covariancesOf(point)).mean);
}

} // namespace tilewright::tuner
