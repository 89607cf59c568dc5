// A challenger is timed in alternation with the leader, and replaces it only
// after winning a second, longer bout and a third against the standard.

#include "tuner/Contest/Contest.h"

#include "runtime/Base/Error.h"
#include "runtime/Database/Schema.h"
#include "runtime/Execution/Selection.h"
#include "runtime/Package/ElementType.h"
#include "tuner/Contest/Turns.h"

#include <utility>

namespace tilewright::tuner {
namespace {

/// A ratio of times must be below this to count as a win.
constexpr double winningRatio = 0.993;
/// A challenger this far ahead needs no second bout.
constexpr double plainWin = 0.6;
/// Seconds of timing, for a first look and for a second.
constexpr double glance = 0.025;
constexpr double scrutiny = 0.2;

bool isBelow(const Measurement &bout, double ratio) {
  return bout.outcome == Outcome::Ok && bout.ratio < ratio;
}

} // namespace

Laboratory::Laboratory(const format::PackageT &package, Worker &worker,
                       const std::filesystem::path &database)
    : package(package), worker(worker), database(database),
      records(database, lockPatience) {
  if (const DeviceInfo &device = worker.device(); !device.family.empty())
    this->database.setFamily(device.identity, device.family);
}

std::vector<Winner> Laboratory::winners(const format::KernelT &kernel) {
  std::vector<Winner> found =
      records.winners(worker.device().identity, kernel.key);
  if (!records.isOpen())
    throw Error(Fault::Input, records.problem());
  return found;
}

Measurement Contest::measure(const format::VariantT &candidate,
                             const format::VariantT &rival, double effort,
                             Aim aim) {
  lab.worker.setProblem(problem);
  TimingOptions options;
  options.aim = aim;
  options.effort = std::chrono::duration<double>(effort);
  if (standardSeconds > 0)
    options.timeout =
        std::chrono::duration<double>(15 + (50 * standardSeconds));
  Measurement result = lab.worker.measure(candidate, rival, options);
  // Outside the sample, the standard may be the one that is wrong.
  std::shared_ptr<Problem> whole;
  if (result.outcome == Outcome::WrongResult && problem->example)
    whole = wholeProblem();
  if (!whole)
    return result;
  adopt(std::move(whole));
  if (candidate.checksum != standard.checksum)
    if (const Measurement own = measure(standard, standard, glance, Aim::Ratio);
        own.outcome != Outcome::Ok) {
      record(standard, own, 1);
      fail(own);
    }
  return measure(candidate, rival, effort, aim);
}

void Contest::adopt(std::shared_ptr<Problem> next) {
  problem = std::move(next);
  problem->modelWeightBytes = countWeightBytes(lab.package);
}

void Contest::fail(const Measurement &verdict) {
  finished = true;
  fault = std::string(outcomeName(verdict.outcome)) + ": " + verdict.detail;
}

Trial Contest::record(const format::VariantT &variant,
                      const Measurement &measurement, double score) {
  Trial trial{variant.schedule, variant.generator, measurement.outcome,
              measurement.detail};
  trial.baseline = baseline;
  trial.tuningSeconds =
      std::exchange(sinceRecord, {}).seconds() + std::exchange(owedSeconds, 0);
  if (measurement.outcome == Outcome::Ok) {
    trial.seconds = measurement.seconds;
    trial.baselineSeconds = measurement.seconds / score;
  }
  remember(trial);
  lab.database.addTrial(device().identity, kernel, trial);
  return trial;
}

void Contest::crown(format::VariantT variant, const Trial &trial,
                    double score) {
  lab.database.setWinner(device().identity, kernel, variant, trial);
  best = std::move(variant);
  bestScore = score;
}

std::vector<Trial> Contest::readNewTrials() {
  std::vector<Trial> found =
      lab.database.trials(device().identity, kernel, lastRead);
  if (!found.empty())
    lastRead = found.back().id;
  std::erase_if(found, [&](const Trial &trial) {
    return trial.generator != standard.generator ||
           (trial.outcome == Outcome::Ok && trial.baseline != baseline);
  });
  return found;
}

bool Contest::remember(const Trial &trial) {
  if (trial.outcome == Outcome::WrongResult) {
    disqualified.insert(trial.schedule);
    scores.erase(trial.schedule);
  } else if (trial.score() && !disqualified.contains(trial.schedule)) {
    scores[trial.schedule] = *trial.score();
  }
  const bool isNew = tried.insert(trial.schedule).second;
  if (isNew)
    history.push_back(trial.schedule);
  return isNew;
}

void Contest::recall() {
  double lowest = 1;
  for (const Trial &trial : readNewTrials()) {
    recalled += remember(trial) ? 1 : 0;
    ++fruitless;
    if (const auto score = trial.score();
        score && *score < lowest * winningRatio)
      std::tie(lowest, fruitless) = std::pair(*score, 0);
  }
}

Measurement Contest::measureStandard(format::VariantT variant,
                                     std::shared_ptr<Problem> sample) {
  standard = std::move(variant);
  adopt(std::move(sample));
  return measure(standard, standard, glance, Aim::Ratio);
}

bool Contest::open(const Measurement &first, std::string name) {
  baseline = std::move(name);
  recall();
  standardTrial = record(standard, first, 1);
  if (first.outcome != Outcome::Ok)
    fail(first);
  standardSeconds = first.seconds;
  return !finished;
}

void Contest::defend(format::VariantT incumbent) {
  if (incumbent.checksum == standard.checksum ||
      incumbent.checksum == best.checksum ||
      disqualified.contains(incumbent.schedule))
    return;
  if (!best.launches.empty())
    return race(std::move(incumbent));
  const Measurement bout = measure(incumbent, standard, scrutiny);
  const Trial trial = record(incumbent, bout, bout.ratio);
  if (isBelow(bout, 1 / winningRatio))
    crown(std::move(incumbent), trial, bout.ratio);
}

std::size_t Contest::turnLength() const {
  return device().kind == format::DeviceKind::Gpu ? trialsPerGpuTurn
                                                  : trialsPerTurn;
}

void Contest::refill(std::size_t room) {
  if (!queued.variants.empty())
    return;
  queued.variants = propose(std::min(room, turnLength()));
  lab.worker.prebuild({&queued, 1});
}

void Contest::prepare(std::size_t room) {
  const Stopwatch preparing;
  if (hasStarted()) {
    refill(room);
  } else {
    const Batch first = opening();
    lab.worker.prebuild({&first, 1});
    if (std::shared_ptr<Problem> sample = openingProblem())
      adopt(std::move(sample));
  }
  if (problem) {
    lab.worker.setProblem(problem);
    lab.worker.sendProblem();
  }
  charge(preparing.seconds());
}

void Contest::tryAnother(std::size_t room) {
  std::vector<format::VariantT> &waiting = queued.variants;
  refill(room);
  finished = waiting.empty();
  if (finished)
    return;
  const format::VariantT next = std::move(waiting.front());
  waiting.erase(waiting.begin());
  ++trials;
  ++fruitless;
  race(next);
  review(next.schedule);
}

void Contest::reject(const std::string &schedule, const std::string &reason) {
  ++trials;
  ++fruitless;
  format::VariantT blank;
  blank.schedule = schedule;
  blank.generator = standard.generator;
  record(blank, {Outcome::BuildFailed, reason}, 1);
}

void Contest::race(format::VariantT challenger) {
  const bool leadsStandard = best.checksum == standard.checksum;
  Measurement bout = measure(challenger, best, glance);
  if (isBelow(bout, winningRatio) && bout.ratio > plainWin)
    bout = measure(challenger, best, scrutiny);
  if (!isBelow(bout, winningRatio)) {
    record(challenger, bout, bout.ratio * bestScore);
    return;
  }
  if (!leadsStandard || bout.ratio > plainWin)
    bout = measure(challenger, standard, scrutiny);
  const Trial trial = record(challenger, bout, bout.ratio);
  if (!isBelow(bout, winningRatio))
    return;
  crown(std::move(challenger), trial, bout.ratio);
  fruitless = 0;
}

void Contest::overturn(double score) {
  sinceRecord = {};
  record(best,
         {.detail = "timed in the whole model",
          .seconds = standardSeconds * score},
         score);
  crown(standard, standardTrial, 1);
}

void Contest::audition(const format::VariantT &variant) {
  const Measurement bout = measure(variant, standard, scrutiny, Aim::Ratio);
  record(variant, bout, bout.ratio);
}

/// Tuners take turns on a device and each does this first, so another's winner
/// has beaten this one's.
void Contest::followOtherTuners() {
  for (const Trial &trial : readNewTrials())
    if (remember(trial))
      review(trial.schedule);
  std::erase_if(queued.variants, [&](const format::VariantT &variant) {
    return tried.contains(variant.schedule);
  });
  for (Winner &winner : lab.winners(kernel))
    if (winner.baseline == baseline &&
        winner.variant.checksum != best.checksum &&
        winner.variant.generator == standard.generator &&
        isUsable(winner.variant, kernel, device())) {
      best = std::move(winner.variant);
      bestScore = winner.ratio;
    }
}

void Contest::step(std::size_t room) {
  sinceRecord = {};
  if (hasStarted()) {
    followOtherTuners();
    tryAnother(room);
    return;
  }
  start();
  if (finished)
    return;
  if (best.launches.empty())
    crown(standard, standardTrial, 1);
  // The device's default is a gain for any portable package. Another standard
  // is none, so its first step goes on to a trial.
  if (baseline.empty())
    lab.database.dropOtherWinners(device().identity, kernel);
  else if (room > 0)
    tryAnother(1);
}

} // namespace tilewright::tuner
