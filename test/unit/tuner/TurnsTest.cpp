// How a budget is shared out, on a made-up clock.

#include "tuner/Contest/Turns.h"
#include "test/unit/Catch.h"

#include <algorithm>
#include <vector>

using namespace tilewright::tuner;

namespace {

constexpr std::size_t kernelCount = 16;
/// The others take less of the model's time, the further they are from it.
constexpr std::size_t costliest = 5;

/// Every start and every trial takes a second, as on PoCL.
std::vector<Standing> spend(double budget) {
  std::vector<Standing> kernels(kernelCount);
  for (std::size_t k = 0; k < kernelCount; ++k)
    kernels[k].modelSeconds = 20 - static_cast<double>(std::max(k, costliest) -
                                                       std::min(k, costliest));
  double starting = 0;
  while (budget > 0) {
    Standing &kernel = kernels[nextTurn(kernels, starting, budget)->kernel];
    const double seconds = kernel.hasStarted ? trialsPerTurn : 1;
    if (kernel.hasStarted)
      kernel.newTrials += trialsPerTurn;
    else
      starting += seconds;
    kernel.hasStarted = true;
    kernel.spentSeconds += seconds;
    budget -= seconds;
  }
  return kernels;
}

} // namespace

TEST_CASE("a budget too short to start every kernel goes to the costliest") {
  const std::vector<Standing> kernels = spend(15);
  CHECK(kernels[costliest].newTrials > 0);
  CHECK_FALSE(kernels.back().hasStarted);
}

TEST_CASE("a long budget reaches every kernel, and favours the costliest") {
  const std::vector<Standing> kernels = spend(600);
  CHECK(kernels.back().newTrials > 0);
  CHECK(kernels[costliest].newTrials > kernels.back().newTrials);
}

TEST_CASE("a kernel that is over gets no turn") {
  std::vector<Standing> kernels{{.modelSeconds = 9, .isOver = true},
                                {.modelSeconds = 1}};
  CHECK(nextTurn(kernels, 0, 60)->kernel == 1);
  kernels[1].isOver = true;
  CHECK_FALSE(nextTurn(kernels, 0, 60));
  CHECK_FALSE(nextTurn({}, 0, 60));
}
