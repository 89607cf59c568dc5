// The environment is touched only where PoCL could not work otherwise.

#include "runtime/Device/Drivers/OpenCL.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/UserFolders.h"
#include "runtime/System/Files.h"
#include "runtime/System/Process.h"

namespace fs = std::filesystem;

namespace tilewright::opencl {
namespace {

constexpr const char *cacheVariable = "POCL_CACHE_DIR";

/// Whether `folder` is writable, or could be created.
bool isUsable(fs::path folder) {
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && folder.has_relative_path())
    folder = folder.parent_path();
  try {
    checkWritable(folder / "probe");
    return true;
  } catch (const Error &) {
    return false;
  }
}

} // namespace

DriverStart::DriverStart() {
  const fs::path cache = cacheFolder();
  if (!environmentVariable(cacheVariable).empty() ||
      (!cache.empty() && isUsable(cache.parent_path() / "pocl")))
    return;
  try {
    static const TemporaryFolder folder;
    setEnvironmentVariable(cacheVariable, folder.path().string());
    lendsCache = true;
  } catch (const Error &) {
    // Other drivers work with no writable folder at all.
    return;
  }
}

DriverStart::~DriverStart() {
  // The folder will go with this process, so its children must not count on it.
  if (lendsCache)
    setEnvironmentVariable(cacheVariable, "");
}

} // namespace tilewright::opencl
