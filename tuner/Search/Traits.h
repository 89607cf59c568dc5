// How alike two schedules of one kernel are, and so how much a trial of one
// tells about the other. A schedule's surprise is taken as a sum of one effect
// for each of its measures.

#pragma once

#include "compiler/Schedule/Schedule.h"

namespace tilewright::tuner {

class Traits {
public:
  Traits(const mlir::tw::Schedule &schedule,
         llvm::ArrayRef<mlir::tw::Measure> measures);

  /// Of what the two may surprise by, in the logarithm of time.
  double covariance(const Traits &other) const;

private:
  struct Trait {
    float variance = 0;
    /// Two that lie 1 or more apart have nothing in common.
    float place = 0;
  };

  /// The strategy and the vector loop, which give the traits their meaning.
  std::size_t layout;
  std::vector<Trait> traits;
};

} // namespace tilewright::tuner
