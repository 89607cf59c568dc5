// The user's folders for data and caches.

#pragma once

#include <filesystem>

namespace tilewright {

/// Tilewright's folder under the one that an XDG variable names, or else the
/// system's usual one. It may not exist, and is empty if the user has no home.
std::filesystem::path dataFolder();
std::filesystem::path cacheFolder();

} // namespace tilewright
