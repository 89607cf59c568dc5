// A regression by gradient-boosted trees, through XGBoost. It uses one thread,
// so that none is left spinning while a kernel is timed.

#pragma once

#include <memory>
#include <span>
#include <vector>

namespace tilewright::tuner {

class BoostedTrees {
public:
  using Rows = std::span<const std::vector<float> *const>;

  struct Shape {
    int trees = 0;
    int depth = 0;
    double learningRate = 0;
    /// A leaf whose rows weigh this much is shrunk halfway to zero.
    double caution = 0;
  };

  /// Predicts zero.
  BoostedTrees() = default;
  BoostedTrees(Rows rows, std::span<const float> targets,
               std::span<const float> weights, const Shape &shape);

  std::vector<float> predict(Rows rows) const;

private:
  std::shared_ptr<void> booster;
};

} // namespace tilewright::tuner
