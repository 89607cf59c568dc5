// Beliefs about a function with a mean of zero, refined one observation at a
// time. A point is given by its covariances: with each point observed so far,
// and last with itself.

#pragma once

#include <vector>

namespace tilewright::tuner {

class GaussianProcess {
public:
  struct Belief {
    double mean = 0;
    double variance = 0;
  };

  Belief at(std::vector<double> covariances) const;
  /// The point's own variance includes that of the observation's noise.
  void observe(std::vector<double> covariances, double value);

  /// The sum of the observations' squared surprises, each in units of what was
  /// expected. It is about their number where the covariances are right.
  double surprise() const;

private:
  /// Leaves the point's row of `factor` in `covariances`.
  Belief solve(std::vector<double> &covariances) const;

  /// The Cholesky factor of the observations' covariances, by rows.
  std::vector<std::vector<double>> factor;
  std::vector<double> surprises;
};

} // namespace tilewright::tuner
