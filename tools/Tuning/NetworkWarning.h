// SQLite's locks cannot be trusted on a network file system.

#pragma once

#include <filesystem>

namespace tilewright {

/// For a database that is about to be written, and need not exist yet.
void warnIfOnNetwork(const std::filesystem::path &database);

} // namespace tilewright
