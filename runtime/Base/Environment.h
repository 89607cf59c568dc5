// What the environment says: its variables, and the user's XDG folders.

#pragma once

#include <filesystem>
#include <string>

namespace tilewright {

/// Empty if the variable is not set.
std::string environmentVariable(const char *name);

/// Tilewright's folder under the XDG data or cache folder. It may not exist,
/// and is empty if the user has no home.
std::filesystem::path dataFolder();
std::filesystem::path cacheFolder();

} // namespace tilewright
