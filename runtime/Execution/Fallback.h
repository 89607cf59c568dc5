// Loads a package wherever it works: it moves on from code, and from a device,
// that fails or computes wrongly.

#pragma once

#include "runtime/Execution/Model.h"

namespace tilewright {

struct LoadOptions {
  /// As --device. Only if it is empty may the model move to another device.
  std::string selector;
  /// For a caller that keeps devices open between models.
  std::function<std::shared_ptr<const Device>(const AvailableDevice &)> open =
      [](const AvailableDevice &device) { return device.open(); };
  /// A tuning database, or empty for none.
  std::filesystem::path database;
  /// Whether to run the package's self-check, if it has one and the same code
  /// has not passed it on that device before.
  bool checks = true;
  /// Without this, an empty selector means the best device that has a driver.
  bool fallsBack = true;
  /// Called with each model that has loaded. An Error of the device rejects it.
  std::function<void(const std::shared_ptr<const Model> &)> trial;
};

/// The model's warnings say what was passed over. If nothing works, throws the
/// first failure.
std::shared_ptr<const Model> loadModel(const Package &package,
                                       const LoadOptions &options);

} // namespace tilewright
