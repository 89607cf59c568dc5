// Amounts matter by their doublings.

#include "tuner/Search/Traits.h"

namespace tilewright::tuner {

using namespace mlir::tw;

Traits::Traits(const Schedule &schedule, llvm::ArrayRef<Measure> measures)
    : layout(llvm::hash_combine(schedule->name(), schedule.vectorLoop())) {
  for (const auto &[value, effect, doublings] : measures)
    if (effect > 0)
      traits.push_back({float(effect * effect),
                        float(doublings == 0 ? value
                                             : std::log2(std::max(value, 1.0)) /
                                                   doublings)});
}

double Traits::covariance(const Traits &other) const {
  if (layout != other.layout)
    return 0;
  float sum = 0;
  for (auto [a, b] : llvm::zip(traits, other.traits))
    sum += a.variance * std::max(1 - std::abs(a.place - b.place), 0.0F);
  return sum;
}

} // namespace tilewright::tuner
