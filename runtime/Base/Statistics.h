// Summaries of timings. They go by rank, which a few interrupted runs do not
// move.

#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace tilewright {

/// The value that `fraction` of the samples lie below, interpolated between
/// neighbours. There must be at least one sample.
inline double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  const double rank = fraction * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  const std::size_t above = std::min(below + 1, samples.size() - 1);
  return std::lerp(samples[below], samples[above], rank - std::floor(rank));
}

inline double median(std::vector<double> samples) {
  return quantile(std::move(samples), 0.5);
}

/// What the median of endless samples would hardly be under, for a `side` of
/// -1, or over, for 1. It is two standard errors of rank from theirs.
inline double boundMedian(std::vector<double> samples, int side) {
  const double reach = 1 / std::sqrt(static_cast<double>(samples.size()));
  return quantile(std::move(samples), 0.5 + (side * std::min(reach, 0.5)));
}

} // namespace tilewright
