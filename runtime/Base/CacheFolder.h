// Keeps a folder of cached files from growing without end.

#pragma once

#include <cstdint>
#include <filesystem>

namespace tilewright {

/// Removes the files with `extension` that were written longest ago, until the
/// rest have no more than `capacityBytes`.
void trimFolder(const std::filesystem::path &folder, const char *extension,
                std::uint64_t capacityBytes);

} // namespace tilewright
