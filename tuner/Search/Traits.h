// How alike two schedules of one kernel are, and so how much a trial of one
// tells about the other.

#pragma once

#include "tuner/Search/Geometry.h"

namespace tilewright::tuner {

class Traits {
public:
  Traits(const mlir::tw::Schedule &schedule, const Geometry &geometry);

  /// Of what the two may surprise by, in the logarithm of time.
  double covariance(const Traits &other) const;

private:
  struct Trait {
    float variance = 0;
    /// Two that lie 1 or more apart have nothing in common.
    float place = 0;
  };

  /// Choices that are either the same or not.
  void addKind(double effect, const auto &...choices);
  /// An amount that matters by its doublings.
  void addSize(double effect, double amount, double doublings = 3);

  void addLoopBody(const mlir::tw::Schedule &s, const Geometry &geometry);
  void addNesting(const Geometry &geometry);
  void addCooperation(const mlir::tw::Schedule &s);

  /// The strategy and the vector loop, which give the traits their meaning.
  std::size_t layout;
  std::vector<Trait> traits;
};

} // namespace tilewright::tuner
