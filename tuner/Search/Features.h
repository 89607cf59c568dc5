// A schedule and its kernel as the numbers that the cost model reads. Each
// place means the same for every kernel, so that one kernel's trials teach
// about another's.

#pragma once

#include "compiler/Schedule/Space.h"
#include "tuner/Search/Traits.h"

namespace tilewright::tuner {

/// The first is the logarithm of the estimate over the default schedule's.
using Features = std::vector<float>;

struct Description {
  Features features;
  Traits traits;
};

class FeatureMaker {
public:
  FeatureMaker(const mlir::tw::Formula &formula,
               const mlir::tw::Profile &profile);

  Description operator()(const mlir::tw::Schedule &schedule) const;

private:
  const mlir::tw::Formula &formula;
  mlir::tw::ScheduleSpace space;
  /// The device with one limit lifted in each. Their estimates show what a
  /// schedule loses to that limit.
  std::vector<mlir::tw::Profile> ideals;
  double defaultEstimate;
  Features ofKernel;
};

} // namespace tilewright::tuner
