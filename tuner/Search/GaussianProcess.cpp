// Each observation adds a row to the factor, by forward substitution.

#include "tuner/Search/GaussianProcess.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilewright::tuner {
namespace {

/// Rounding can take a variance to zero or below.
constexpr double leastVariance = 1e-12;

double dot(const std::vector<double> &a, const std::vector<double> &b,
           std::size_t count) {
  return std::transform_reduce(a.data(), a.data() + count, b.data(), 0.0);
}

} // namespace

GaussianProcess::Belief
GaussianProcess::solve(std::vector<double> &covariances) const {
  std::vector<double> &row = covariances;
  const std::size_t count = factor.size();
  for (std::size_t i = 0; i < count; ++i)
    row[i] = (row[i] - dot(row, factor[i], i)) / factor[i][i];
  const double variance =
      std::max(row.at(count) - dot(row, row, count), leastVariance);
  row[count] = std::sqrt(variance);
  return {dot(row, surprises, count), variance};
}

GaussianProcess::Belief
GaussianProcess::at(std::vector<double> covariances) const {
  return solve(covariances);
}

void GaussianProcess::observe(std::vector<double> covariances, double value) {
  const Belief belief = solve(covariances);
  surprises.push_back((value - belief.mean) / covariances.back());
  factor.push_back(std::move(covariances));
}

double GaussianProcess::surprise() const {
  return dot(surprises, surprises, surprises.size());
}

} // namespace tilewright::tuner
