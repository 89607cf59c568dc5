// Knows a network file system by its magic number.

#include "tools/Tuning/NetworkWarning.h"

#include "tools/ProgramMain.h"

#include <algorithm>
#include <array>

#include <sys/vfs.h>

namespace tilewright {
namespace {

/// Of the nearest folder that exists.
bool isOnNetwork(const std::filesystem::path &file) {
  // NFS, CIFS, SMB2, Lustre, GPFS, Ceph, BeeGFS and AFS.
  constexpr auto types = std::to_array<std::uint32_t>(
      {0x6969, 0xff534d42, 0xfe534d42, 0x0bd00bd0, 0x47504653, 0x00c36400,
       0x19830326, 0x5346414f});
  struct statfs status{};
  std::filesystem::path path = absolute(file);
  while (::statfs(path.c_str(), &status) != 0 && path.has_relative_path())
    path = path.parent_path();
  return std::ranges::count(types, static_cast<std::uint32_t>(status.f_type)) >
         0;
}

} // namespace

void warnIfOnNetwork(const std::filesystem::path &database) {
  if (isOnNetwork(database))
    report("warning",
           database.string() +
               ": the database is on a network file system, where writers on "
               "several machines can corrupt it; give each machine its own, "
               "and then merge them");
}

} // namespace tilewright
