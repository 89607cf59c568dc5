// One kernel's model: what experience expects of a schedule, corrected by the
// trials of schedules like it, and how far off that may still be.

#pragma once

#include "tuner/Search/Experience.h"
#include "tuner/Search/GaussianProcess.h"

namespace tilewright::tuner {

/// Near the best trial, these are in the logarithm of time. Slower ones are
/// drawn together, as it matters little how slow they are.
struct Forecast {
  double mean = 0;
  double deviation = 0;

  double hoping(double deviations) const {
    return mean - deviations * deviation;
  }
};

/// The traits that it is given must stay in place for as long as it lives.
class CostModel {
public:
  CostModel(Experience &experience, std::span<const Observation> own);

  /// `expected` is the schedule's Experience::predict.
  Forecast forecast(const Traits &traits, double expected) const;
  /// As if a trial had borne out the forecast, which leaves less to be learned
  /// from schedules like this one.
  void anticipate(const Traits &traits, double expected);

private:
  struct Point {
    const Traits *traits = nullptr;
    /// What is expected of it less `origin`, within limits.
    double lead = 0;
  };

  Point pointOf(const Traits &traits, double expected) const;
  std::vector<double> covariancesOf(const Point &point) const;
  void add(const Point &point, double error);

  /// What was expected of the best trial.
  double origin = 0;
  /// How much more than is typical this kernel's trials have surprised.
  double roughness = 1;
  std::vector<Point> points;
  GaussianProcess errors;
};

} // namespace tilewright::tuner
