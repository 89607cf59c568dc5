// Chooses the database that a command writes. SQLite's locks cannot be trusted
// on a network file system.

#pragma once

#include <filesystem>

namespace tilewright {

/// `named`, with a warning if that is on a network. Without a name, this
/// machine's own, which starts with the records of any that machines shared.
std::filesystem::path databaseToWrite(const std::filesystem::path &named);

} // namespace tilewright
