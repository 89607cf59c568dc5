// What lies at a path, and where the system keeps things.
//
// Use these on any path that a user gives. On Windows, std::filesystem's own
// fail past 260 characters, and misread the path of a network share.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tilewright {

/// Follows links. `none` if the system will not say.
std::filesystem::file_type typeOfFile(const std::filesystem::path &path);

inline bool isMissing(const std::filesystem::path &path) {
  return typeOfFile(path) == std::filesystem::file_type::not_found;
}

/// Whether both exist, and are one file under any names or links.
bool isSameFile(const std::filesystem::path &a, const std::filesystem::path &b);

/// An absolute name, with links followed, that any call of the system takes.
/// The file need not exist. Empty if there can be no such name.
std::filesystem::path fullName(const std::filesystem::path &path);

/// Whether writing to one would replace the other. Neither need exist.
bool isSamePlace(const std::filesystem::path &a,
                 const std::filesystem::path &b);

/// These ignore a failure, which shows when the path is used.
void createFolders(const std::filesystem::path &path);
void removeFile(const std::filesystem::path &path);
/// With all that is in it. Links are not followed.
void removeFolder(const std::filesystem::path &path);

/// Whether the nearest folder of `path` that exists is on a network file
/// system.
bool isOnNetwork(const std::filesystem::path &path);

/// The folder that holds the running program.
std::filesystem::path programFolder();

/// Where programs that were installed with this library may be.
std::vector<std::filesystem::path> foldersOfHelpers();

/// The name of the file that holds the program `name`.
std::string programFile(const std::string &name);

/// Tilewright's folders for this user, where no XDG variable names others.
/// Empty if the user has no home.
std::filesystem::path usualDataFolder();
std::filesystem::path usualCacheFolder();

} // namespace tilewright
