// Compares the speed of two things on a machine whose own speed drifts, by
// alternating between them in bursts that are too short for it to change much.

#pragma once

#include "tuner/Measure/Worker.h"

#include <functional>

namespace tilewright::tuner {

/// Does something `runs` times back to back, and returns the seconds it took.
using Burst = std::function<double(std::size_t runs)>;

/// Long enough to dwarf the cost of waking a device and waiting for it. The
/// host's threads are awake.
constexpr double driverBurstSeconds = 1.5e-3;
constexpr double hostBurstSeconds = 0.4e-3;

/// Alternates until the bursts have taken `effortSeconds`, the candidate is
/// plainly the slower, the rounds agree closely, or `aim` is met. Both must
/// have run before, so that they are warm. A burst lasts about `burstSeconds`.
Measurement timeAlternately(const Burst &candidate, const Burst &rival,
                            double effortSeconds, Aim aim = Aim::Ratio,
                            double burstSeconds = driverBurstSeconds);

} // namespace tilewright::tuner
