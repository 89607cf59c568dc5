// A kernel's claim is its share of the model, over the time that it has had.

#include "tuner/Contest/Turns.h"

#include <algorithm>

namespace tilewright::tuner {
namespace {

/// After this many trials without a gain, a kernel's claim has halved.
constexpr double patience = 25;

/// `openingSeconds` is what a start and a first turn take, if time is short.
double claimOf(const Standing &kernel, std::optional<double> openingSeconds) {
  if (kernel.isOver)
    return -1;
  const double cost = openingSeconds && kernel.newTrials == 0
                          ? *openingSeconds / (kernel.hasStarted ? 2 : 1)
                          : kernel.spentSeconds + openingSeconds.value_or(0);
  return kernel.modelSeconds / (cost + 0.1) /
         (1 + (static_cast<double>(kernel.staleness) / patience));
}

} // namespace

std::optional<Turn> nextTurn(std::span<const Standing> standings,
                             double startingSeconds, double secondsLeft) {
  const auto started = static_cast<double>(
      std::ranges::count_if(standings, &Standing::hasStarted));
  const double waiting = static_cast<double>(standings.size()) - started;
  const double eachStart = startingSeconds / std::max(started, 1.0);
  std::optional<double> opening;
  if (2 * eachStart * waiting > secondsLeft)
    opening = eachStart * (1 + trialsPerTurn);
  const auto best =
      std::ranges::max_element(standings, {}, [&](const Standing &kernel) {
        return claimOf(kernel, opening);
      });
  if (best == standings.end() || best->isOver)
    return std::nullopt;
  return Turn{static_cast<std::size_t>(best - standings.begin()),
              opening.has_value()};
}

} // namespace tilewright::tuner
