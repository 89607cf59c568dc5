// Reads environment variables, and finds folders as the XDG base directory
// specification says.

#include "runtime/Base/Environment.h"

#include <cstdlib>

namespace tilewright {
namespace {

std::filesystem::path xdgFolder(const char *variable, const char *underHome) {
  const std::filesystem::path chosen = environmentVariable(variable);
  if (chosen.is_absolute())
    return chosen / "tilewright";
  const std::filesystem::path home = environmentVariable("HOME");
  return home.empty() ? home : home / underHome / "tilewright";
}

} // namespace

std::string environmentVariable(const char *name) {
  const char *value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::filesystem::path dataFolder() {
  return xdgFolder("XDG_DATA_HOME", ".local/share");
}

std::filesystem::path cacheFolder() {
  return xdgFolder("XDG_CACHE_HOME", ".cache");
}

} // namespace tilewright
