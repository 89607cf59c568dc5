// Builds the best variant of each of a package's kernels that the device's
// driver will take.

#pragma once

#include "runtime/Execution/BuiltVariant.h"
#include "runtime/Package/Package.h"

namespace tilewright {

struct LoadedKernel {
  format::KernelT kernel;
  BuiltVariant code;
  /// Whether the variant was tuned on this very device.
  bool tuned = false;
};

struct LoadedKernels {
  /// The name of the package's target that suits the device best.
  std::string target;
  /// In the package's order.
  std::vector<LoadedKernel> kernels;
  /// Sentences on what was passed over: a database, or a variant that failed.
  std::vector<std::string> warnings;
};

/// `database` is the path of a tuning database, or empty for none.
LoadedKernels loadKernels(const Package &package, const Device &device,
                          const std::filesystem::path &database);

} // namespace tilewright
