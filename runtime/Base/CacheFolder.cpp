// A cache marks an entry as used by touching it.

#include "runtime/Base/CacheFolder.h"

#include <algorithm>
#include <vector>

namespace fs = std::filesystem;

namespace tilewright {

void trimFolder(const fs::path &folder, const char *extension,
                std::uint64_t capacityBytes) {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder))
    if (entry.path().extension() == extension)
      entries.emplace_back(entry.last_write_time(), entry.path());
  std::ranges::sort(entries, std::greater<>());
  std::uint64_t total = 0;
  for (const auto &[used, path] : entries) {
    total += fs::file_size(path);
    if (total > capacityBytes)
      fs::remove(path);
  }
}

} // namespace tilewright
