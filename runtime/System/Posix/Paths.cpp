// Paths.h for POSIX, where the standard library does most of it.

#include "runtime/System/Paths.h"

#include "runtime/System/Process.h"

#include <dlfcn.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

fs::path underHome(const char *folder) {
  const fs::path home = environmentVariable("HOME");
  return home.empty() ? home : home / folder / "tilewright";
}

} // namespace

fs::file_type typeOfFile(const fs::path &path) {
  std::error_code ignored;
  return fs::status(path, ignored).type();
}

bool isSameFile(const fs::path &a, const fs::path &b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

fs::path fullName(const fs::path &path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

bool isSamePlace(const fs::path &a, const fs::path &b) {
  return !fullName(a).empty() && fullName(a) == fullName(b);
}

void createFolders(const fs::path &path) {
  std::error_code ignored;
  fs::create_directories(path, ignored);
}

void removeFile(const fs::path &path) { ::unlink(path.c_str()); }

void removeFolder(const fs::path &path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

// From lib or lib/<architecture> to bin; or beside a static program.
std::vector<fs::path> foldersOfHelpers() {
  static constexpr char marker = 0;
  Dl_info library = {};
  if (::dladdr(&marker, &library) == 0)
    return {};
  std::error_code ignored;
  const fs::path own = fs::canonical(library.dli_fname, ignored).parent_path();
  if (own.empty())
    return {};
  return {own / "../bin", own / "../../bin", own};
}

std::string programFile(const std::string &name) { return name; }

fs::path usualDataFolder() { return underHome(".local/share"); }
fs::path usualCacheFolder() { return underHome(".cache"); }

} // namespace tilewright
