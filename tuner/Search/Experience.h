// What the trials of all kernels say that the analytic estimate gets wrong, as
// gradient-boosted trees.

#pragma once

#include "compiler/Records/Precedents.h"
#include "tuner/Contest/Contest.h"
#include "tuner/Search/BoostedTrees.h"
#include "tuner/Search/Features.h"

namespace tilewright::tuner {

struct Observation {
  Description description;
  /// Its time over some baseline's, or nothing if it failed.
  std::optional<double> score;
};

/// Up to `count` of `items`, evenly spaced.
template <typename Item>
std::vector<Item> thinned(std::span<const Item> items, std::size_t count) {
  std::vector<Item> kept;
  count = std::min(count, items.size());
  kept.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    kept.push_back(items[i * items.size() / count]);
  return kept;
}

/// The searches of a run share one.
class Experience {
public:
  /// Takes up to `limit` trials from the database, of the kernels and devices
  /// that are nearest to those of the run.
  void recall(Laboratory &lab, const mlir::tw::Profile &profile,
              mlir::tw::Precedents &precedents, std::size_t limit);

  /// Keeps recall() from reading a kernel's trials.
  void holdOut(const std::string &key) { kernels[key] = {}; }

  /// Replaces what is known of a kernel on the run's device.
  void update(const std::string &key,
              std::span<const Observation> observations);

  /// Logarithms of times, which compare only within a kernel.
  std::vector<float> predict(BoostedTrees::Rows rows);

  /// How often the run's kernels have tried each Strategy::shape.
  std::map<std::size_t, std::size_t> shapeTrials;

private:
  std::map<std::string, std::vector<Observation>> kernels;
  BoostedTrees trees;
  std::size_t rowsTrained = 0;
  std::size_t rowsSince = 0;
};

} // namespace tilewright::tuner
