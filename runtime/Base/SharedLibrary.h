// Libraries that are found when the program runs, so that it also starts on a
// machine without them.

#pragma once

#include <optional>

namespace tilewright {

/// Stays loaded until the process ends: drivers do not survive being unloaded.
class SharedLibrary {
public:
  static std::optional<SharedLibrary> open(const char *name);

  /// Null if the library has no such symbol.
  void *symbol(const char *name) const;

private:
  explicit SharedLibrary(void *handle) : handle(handle) {}

  void *handle;
};

} // namespace tilewright
