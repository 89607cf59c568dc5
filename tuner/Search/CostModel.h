// Predicts a schedule's time in two learned steps from the analytic estimate:
// what all kernels' trials say that it gets wrong, and then what this kernel's
// own do.

#pragma once

#include "compiler/Records/Precedents.h"
#include "tuner/Contest/Contest.h"
#include "tuner/Search/BoostedTrees.h"
#include "tuner/Search/Features.h"

namespace tilewright::tuner {

struct Observation {
  Features features;
  /// Its time over some baseline's, or nothing if it failed.
  std::optional<double> score;
};

/// The trials of all kernels, which the searches of a run share.
class Experience {
public:
  /// Takes up to `limit` trials from the database, of the kernels and devices
  /// that are nearest to those of the run.
  void recall(Laboratory &lab, const mlir::tw::Profile &profile,
              mlir::tw::Precedents &precedents, std::size_t limit);

  /// Keeps recall() from reading a kernel's trials.
  void holdOut(const std::string &key) { kernels[key] = {}; }

  /// Replaces what is known of a kernel on the run's device.
  void update(const std::string &key, std::vector<Observation> observations);

  /// Logarithms of times, which compare only within a kernel.
  std::vector<float> predict(BoostedTrees::Rows rows);

  /// How often the run's kernels have tried each Schedule::shape.
  std::map<std::size_t, std::size_t> shapeTrials;

private:
  std::map<std::string, std::vector<Observation>> kernels;
  BoostedTrees trees;
  std::size_t rowsTrained = 0;
  std::size_t rowsSince = 0;
};

/// One kernel's model, as its observations stand.
class CostModel {
public:
  CostModel(Experience &experience, std::span<const Observation> own);

  /// As Experience::predict.
  std::vector<float> predict(BoostedTrees::Rows rows) const;

private:
  Experience &experience;
  BoostedTrees trees;
};

} // namespace tilewright::tuner
