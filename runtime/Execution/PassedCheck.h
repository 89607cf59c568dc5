// Remembers that a package has worked on a device and its driver, so that later
// loads need not prove it again. It is only ever a shortcut.

#pragma once

#include "runtime/Execution/Model.h"

namespace tilewright {

class PassedCheck {
public:
  PassedCheck(const Package &package, const DeviceInfo &device);

  /// Whether any code of the package has passed.
  bool exists() const { return code.has_value(); }
  /// Whether the very code of `model` has, which tuning may have changed.
  bool covers(const Model &model) const;
  void remember(const Model &model) const;

private:
  std::filesystem::path entry;
  std::optional<std::uint64_t> code;
};

} // namespace tilewright
