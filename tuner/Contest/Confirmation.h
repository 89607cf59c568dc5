// The end of a tuning run: the winners must also win in the whole model.

#pragma once

#include "tuner/Contest/Contest.h"

namespace tilewright::tuner {

struct Confirmation {
  /// One run of the model, with the standards and with the winners that stayed.
  /// Both are 0 if it was not timed.
  double secondsBefore = 0;
  double secondsAfter = 0;
  /// Winners that lost their places.
  std::size_t overturned = 0;
  /// If it could not be timed, why, as a clause.
  std::string obstacle;
};

/// Why the package's winners cannot be confirmed, or nothing.
std::string findConfirmationObstacle(const format::PackageT &package);

/// About how long it takes to load the model for that.
double estimateLoading(const format::PackageT &package);

/// `contests` has one for each kernel of the package, started or not.
Confirmation confirmWinners(Laboratory &lab, std::span<Contest *const> contests,
                            WeightBytes weights, double effortSeconds);

} // namespace tilewright::tuner
