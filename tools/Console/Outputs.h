// Keeps a command's output from destroying something that took work to make.

#pragma once

#include <filesystem>
#include <initializer_list>

namespace tilewright {

/// Throws an Error if `output` cannot be written, holds a database, is a file
/// that the command has read, or is one of those that it `uses` later, which
/// need not exist yet.
void checkOutput(const std::filesystem::path &output,
                 std::initializer_list<std::filesystem::path> uses = {});

} // namespace tilewright
