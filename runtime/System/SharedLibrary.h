// The loaders of drivers. They are found when the program runs, so that it also
// starts on a machine without them.

#pragma once

namespace tilewright {

/// Stays loaded until the process ends: drivers do not survive being unloaded.
class SharedLibrary {
public:
  static SharedLibrary openCLLoader();
  static SharedLibrary vulkanLoader();

  /// Whether it was found. Only then may it be asked for symbols.
  explicit operator bool() const { return handle != nullptr; }

  /// Null if the library has no such symbol.
  void *symbol(const char *name) const;
  /// The same, unless a tool such as Oclgrind was preloaded to take its place.
  void *overridableSymbol(const char *name) const;

private:
  explicit SharedLibrary(void *handle) : handle(handle) {}

  void *handle;
};

} // namespace tilewright
