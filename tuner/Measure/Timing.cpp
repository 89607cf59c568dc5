// Each round gives one ratio of two neighbouring bursts, which cancels drift.
// The median of the ratios then discards rounds that were interrupted.

#include "tuner/Measure/Timing.h"

#include "runtime/Base/Statistics.h"

#include <algorithm>
#include <cmath>

namespace tilewright::tuner {
namespace {

constexpr double maxBurstRuns = 512;
constexpr std::size_t minRounds = 3;

class Contestant {
public:
  Contestant(const Burst &burst, double burstSeconds)
      : burst(&burst), burstSeconds(burstSeconds) {}

  /// Times a burst, and sizes the next from the best time so far. Returns the
  /// seconds of one run.
  double time() {
    const double total = std::max((*burst)(runs), 1e-9);
    const double each = total / static_cast<double>(runs);
    spent += total;
    best = std::min(best, each);
    const auto wanted = static_cast<std::size_t>(
        std::clamp(std::round(burstSeconds / best), 1.0, maxBurstRuns));
    wasFull = 2 * runs > wanted;
    runs = wanted;
    return each;
  }

  double secondsSpent() const { return spent; }
  bool lastBurstWasFull() const { return wasFull; }

private:
  const Burst *burst;
  double burstSeconds;
  std::size_t runs = 1;
  double best = HUGE_VAL;
  double spent = 0;
  bool wasFull = false;
};

/// The fewer the rounds, the wider the margin by which they must agree.
bool isPlainlySlower(const std::vector<double> &ratios) {
  const std::size_t rounds = ratios.size();
  return (rounds >= 2 && quantile(ratios, 0) > 2) ||
         (rounds >= 5 && quantile(ratios, 0) > 1.2) ||
         (rounds >= 10 && quantile(ratios, 0.2) > 1.1);
}

/// On a quiet device, such as a GPU, more rounds would say the same.
bool isSettled(const std::vector<double> &ratios) {
  return ratios.size() >= 6 &&
         quantile(ratios, 0.9) < 1.01 * quantile(ratios, 0.1);
}

/// A win takes more rounds than a loss, as a false one costs more. A gain that
/// cannot reach 1% counts as a loss.
bool hasVerdict(const std::vector<double> &ratios) {
  const auto rounds = static_cast<double>(ratios.size());
  return (rounds >= 3 && boundMedian(ratios, -1) > 0.99 + (0.13 / rounds)) ||
         (rounds >= 8 && boundMedian(ratios, 1) < 1 - (0.2 / rounds));
}

} // namespace

Measurement timeAlternately(const Burst &candidate, const Burst &rival,
                            double effortSeconds, Aim aim,
                            double burstSeconds) {
  Contestant first(candidate, burstSeconds);
  Contestant second(rival, burstSeconds);
  std::vector<double> candidateTimes;
  std::vector<double> rivalTimes;
  std::vector<double> ratios;
  for (bool rivalLeads = false; !isPlainlySlower(ratios) && !isSettled(ratios);
       rivalLeads = !rivalLeads) {
    if (ratios.size() >= minRounds &&
        first.secondsSpent() + second.secondsSpent() >= effortSeconds)
      break;
    if (aim == Aim::Verdict && hasVerdict(ratios))
      break;
    const double early = (rivalLeads ? second : first).time();
    const double late = (rivalLeads ? first : second).time();
    // A burst that was too short mostly timed the wait; it only sizes the next.
    if (!first.lastBurstWasFull() || !second.lastBurstWasFull())
      continue;
    candidateTimes.push_back(rivalLeads ? late : early);
    rivalTimes.push_back(rivalLeads ? early : late);
    ratios.push_back(candidateTimes.back() / rivalTimes.back());
  }
  return {.seconds = median(candidateTimes),
          .rivalSeconds = median(rivalTimes),
          .ratio = median(ratios)};
}

} // namespace tilewright::tuner
