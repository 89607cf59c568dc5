// The text of the tuner's progress.

#include "tools/Console/ProgressDisplay.h"

#include "runtime/System/Console.h"

#include <fmt/format.h>

namespace tilewright {
namespace {

constexpr int barWidth = 16;
constexpr const char *eraseLine = "\r\x1b[K";
/// Where there is no terminal, a whole run prints about this many lines.
constexpr double lineCount = 10;

} // namespace

ProgressDisplay::ProgressDisplay(std::chrono::duration<double> budget)
    : budgetSeconds(budget.count()), isTerminal(errorsGoToTerminal()) {}

ProgressDisplay::~ProgressDisplay() {
  if (isTerminal)
    std::fputs(eraseLine, stderr);
}

void ProgressDisplay::update(const tuner::Progress &progress) {
  double elapsed = progress.elapsed.count();
  if (isTerminal) {
    auto filled = size_t(barWidth * std::min(elapsed / budgetSeconds, 1.0));
    fmt::print(stderr, "{}[{:<{}}] {}", eraseLine, std::string(filled, '#'),
               barWidth, describe(progress));
  } else if (elapsed >= nextLineAt && progress.startedKernels > 0) {
    nextLineAt = elapsed + std::max(budgetSeconds / lineCount, 2.0);
    fmt::print(stderr, "{:.0f} of {:.0f} s: {}\n", elapsed, budgetSeconds,
               describe(progress));
  }
}

std::string describe(const tuner::Progress &progress) {
  // The kernels' own times would overstate the gain, as they are taken alone.
  return fmt::format("{}/{} kernels, {} trials, {} kernels faster",
                     progress.startedKernels, progress.kernels,
                     progress.newTrials, progress.fasterKernels);
}

} // namespace tilewright
