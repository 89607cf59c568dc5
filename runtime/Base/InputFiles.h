// Keeps a program from writing over what it reads. Every MappedFile notes its
// file here, and every AtomicFile asks.

#pragma once

#include <filesystem>

namespace tilewright {

/// Until this is called, as in an application, nothing is noted.
void protectInputFiles();

void noteInputFile(const std::filesystem::path &path);
/// For a file that it is the program's job to update.
void releaseInputFile(const std::filesystem::path &path);

/// Throws an Error if `path` is a noted file, under any name.
void refuseToReplaceInput(const std::filesystem::path &path);

} // namespace tilewright
