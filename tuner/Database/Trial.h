// One measurement of one schedule.

#pragma once

#include "tuner/Measure/Outcome.h"

#include <string>

namespace tilewright::tuner {

struct Trial {
  std::string schedule;
  std::uint32_t generator = 0;
  Outcome outcome = Outcome::Ok;
  std::string detail;
  /// The schedule's time, and that of the kernel's default schedule in the same
  /// run. Times drift, so only their ratio compares across runs.
  double seconds = 0;
  double baselineSeconds = 0;
  /// The schedule that `baselineSeconds` is of, if that is not the device's
  /// default.
  std::string baseline;
  /// What it took to choose, build, check and time the schedule.
  double tuningSeconds = 0;
  /// Its place in the order of one database's trials, if it was read from one.
  std::int64_t id = 0;

  /// Its time over the baseline's, if it worked.
  std::optional<double> score() const {
    if (outcome != Outcome::Ok || !(seconds > 0 && baselineSeconds > 0))
      return std::nullopt;
    return seconds / baselineSeconds;
  }
};

} // namespace tilewright::tuner
