// Keeps a short budget from going on a few candidates that are slow to build.

#pragma once

#include "runtime/Package/Variant.h"

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace tilewright::tuner {

class CodeAllowance {
public:
  using Variants = std::vector<format::VariantT>;
  /// Gives up to so many new candidates, or nothing once it has run out.
  using Source = std::function<std::optional<Variants>(std::size_t)>;

  /// Allows code of any length.
  CodeAllowance() = default;
  /// For a kernel whose part of the budget is `seconds`.
  CodeAllowance(double seconds, std::size_t standardBytes);

  /// The next `count` candidates whose code is short enough. If `source` has
  /// too few, the shortest that were passed over make up the number. Only the
  /// shortest few dozen of those are kept for later turns.
  Variants choose(std::size_t count, const Source &source);

private:
  double maxBytes = HUGE_VAL;
  /// By length.
  std::multimap<std::size_t, format::VariantT> passedOver;
};

} // namespace tilewright::tuner
