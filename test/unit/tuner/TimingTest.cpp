// The alternation of candidate and rival, on a simulated machine that drifts
// and is interrupted.

#include "tuner/Measure/Timing.h"
#include "test/unit/Catch.h"

#include <cmath>
#include <random>

using namespace tilewright::tuner;

namespace {

struct NoisyMachine {
  /// Something that takes `seconds` a run when the machine is at its usual
  /// speed.
  Burst taking(double seconds) {
    return [this, seconds](std::size_t runs) {
      constexpr double wait = 30e-6;
      const double drift = 1 + (0.3 * std::sin(clock * 30));
      const double interruption = random() % 8 == 0 ? 3e-3 : 0;
      const double elapsed =
          (static_cast<double>(runs) * seconds * drift) + wait + interruption;
      clock += elapsed;
      return elapsed;
    };
  }

  std::mt19937 random{4};
  double clock = 0;
};

} // namespace

TEST_CASE_METHOD(NoisyMachine, "a small gain shows through the noise") {
  const double seconds = GENERATE(5e-6, 2e-4, 2e-3);
  const Measurement result =
      timeAlternately(taking(0.95 * seconds), taking(seconds), 0.2);
  CHECK(result.ratio == Approx(0.95).margin(0.025));
  CHECK(result.rivalSeconds == Approx(seconds).epsilon(0.3));
  CHECK(clock == Approx(0.2).margin(0.02));
}

TEST_CASE_METHOD(NoisyMachine, "a plainly slower candidate gets little time") {
  const double slowdown = GENERATE(1.5, 10.0);
  CHECK(timeAlternately(taking(slowdown * 1e-3), taking(1e-3), 10).ratio > 1.3);
  CHECK(clock < 0.1);
}

TEST_CASE_METHOD(NoisyMachine, "a verdict is quick, and seldom wrong") {
  const double ratio = GENERATE(0.9, 1.08);
  constexpr int bouts = 200;
  int wrong = 0;
  for (int bout = 0; bout < bouts; ++bout) {
    const Measurement result =
        timeAlternately(taking(ratio * 1e-3), taking(1e-3), 0.2, Aim::Verdict);
    wrong += (result.ratio < 1) == (ratio < 1) ? 0 : 1;
  }
  CHECK(wrong <= bouts / 50);
  CHECK(clock / bouts < 0.07);
}

TEST_CASE("a quiet machine needs few rounds") {
  double clock = 0;
  const auto taking = [&](double seconds) -> Burst {
    return [&clock, seconds](std::size_t runs) {
      clock += static_cast<double>(runs) * seconds;
      return static_cast<double>(runs) * seconds;
    };
  };
  CHECK(timeAlternately(taking(98e-6), taking(1e-4), 10).ratio == Approx(0.98));
  CHECK(clock < 0.03);
}

TEST_CASE_METHOD(NoisyMachine, "even no effort gives a measurement") {
  CHECK(timeAlternately(taking(1), taking(4), 0).ratio < 0.5);
}
