// The worker's built code. Candidates in OpenCL C can share one program, which
// spares the driver's compiler from starting for each.

#pragma once

#include "runtime/Execution/BuiltVariant.h"
#include "tuner/Measure/RecentCache.h"

#include <mutex>

namespace tilewright::tuner {

class ProgramCache {
public:
  explicit ProgramCache(const Device &device) : device(&device) {}

  /// False if the driver refuses the program. Several threads may be in this
  /// function at once, but none in another meanwhile.
  bool
  buildTogether(std::span<const std::unique_ptr<format::VariantT>> variants);

  /// Builds `variant` alone, unless it is kept. Throws an Error if that fails.
  BuiltVariant get(const format::VariantT &variant);

private:
  /// Enough for the default and the best variant of each kernel of a model,
  /// between two turns of the search on one of them.
  static constexpr std::size_t capacity = 512;

  struct Entry {
    /// With the names that its entry points have in `module`.
    format::VariantT variant;
    std::shared_ptr<const Module> module;
  };

  const Device *device;
  std::mutex adding;
  RecentCache<std::uint64_t, Entry> entries{capacity};
};

} // namespace tilewright::tuner
