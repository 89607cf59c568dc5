// The XDG base directory specification ignores a relative path.

#include "runtime/Base/UserFolders.h"

#include "runtime/System/Paths.h"
#include "runtime/System/Process.h"

namespace fs = std::filesystem;

namespace tilewright {
namespace {

fs::path chooseFolder(const char *variable, const fs::path &usual) {
  const fs::path chosen = environmentVariable(variable);
  // MinGW does not count the path of a network share as absolute.
  return chosen.has_root_directory() ? chosen / "tilewright" : usual;
}

} // namespace

fs::path dataFolder() {
  return chooseFolder("XDG_DATA_HOME", usualDataFolder());
}

fs::path cacheFolder() {
  return chooseFolder("XDG_CACHE_HOME", usualCacheFolder());
}

} // namespace tilewright
