// An entry is a file in the user's cache, named after the package and the
// device. It holds a digest of the variants that passed.

#include "runtime/Execution/PassedCheck.h"

#include "runtime/Base/CacheFolder.h"
#include "runtime/Base/UserFolders.h"

#include <fstream>

namespace tilewright {
namespace {

constexpr const char *entryExtension = ".pass";
/// Of the entries' text, which makes about 3,000 of them.
constexpr std::uint64_t capacityBytes = 1 << 16;

std::uint64_t digestOfCode(const Model &model) {
  Digest digest;
  for (const LoadedKernel &kernel : model.kernels())
    digest.add(kernel.code.variant().checksum, kernel.isFromBinary);
  return digest.value();
}

} // namespace

PassedCheck::PassedCheck(const Package &package, const DeviceInfo &device) {
  if (cacheFolder().empty() || package.digest() == 0)
    return;
  entry =
      cacheFolder() / "checks" /
      (std::to_string(digestOf(device.identity).add(package.digest()).value()) +
       entryExtension);
  if (std::uint64_t digest = 0; std::ifstream(entry) >> digest)
    code = digest;
}

bool PassedCheck::covers(const Model &model) const {
  return code == digestOfCode(model);
}

void PassedCheck::remember(const Model &model) const {
  try {
    create_directories(entry.parent_path());
    std::ofstream(entry) << std::to_string(digestOfCode(model));
    trimFolder(entry.parent_path(), entryExtension, capacityBytes);
  } catch (const std::filesystem::filesystem_error &) {
    // Without a cache to write to, each load checks.
    return;
  }
}

} // namespace tilewright
