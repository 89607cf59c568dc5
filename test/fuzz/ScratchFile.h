// The readers take paths, so a fuzzer's input goes through a file.

#pragma once

#include "runtime/System/Files.h"

#include <cstdint>
#include <fstream>

namespace tilewright::test {

/// Replaces the contents of this process's one scratch file.
inline std::filesystem::path writeScratchFile(const std::uint8_t *data,
                                              std::size_t size) {
  static const TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "input";
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char *>(data),
             static_cast<std::streamsize>(size));
  return path;
}

} // namespace tilewright::test
