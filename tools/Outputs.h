// Keeps a command's output from destroying something that took work to make.

#pragma once

#include <filesystem>
#include <initializer_list>

namespace tilewright {

/// Throws an Error if `output` cannot be written, holds a database, or is one
/// of the other files that the command `uses`, which need not exist yet.
void checkOutput(const std::filesystem::path &output,
                 std::initializer_list<std::filesystem::path> uses = {});

} // namespace tilewright
