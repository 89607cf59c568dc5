// The fixed start of a .twp file, shared by its reader and its writer.
// docs/formats.md describes the whole layout.

#pragma once

#include "runtime/Base/Arithmetic.h"

#include <array>
#include <cstdint>

namespace tilewright {

/// As in PNG, the odd bytes expose a transfer that treated the file as text.
inline constexpr std::array<char, 8> packageMagic = {
    '\x89', 'T', 'W', 'P', '\r', '\n', '\x1a', '\n'};

/// Rises only when an older reader would misread a file.
inline constexpr std::uint64_t packageVersion = 5;
/// That of a package with no stage, no state and no coded type.
inline constexpr std::uint64_t flatPackageVersion = 4;
/// That of one with no open dimension either. Older readers can take these.
inline constexpr std::uint64_t fixedPackageVersion = 3;
inline constexpr std::uint64_t oldestPackageVersion = 2;

/// Of the weight area and of each segment in it.
inline constexpr std::uint64_t segmentAlignment = 128;

struct FileHeader {
  std::array<char, 8> magic = packageMagic;
  std::uint64_t version = packageVersion;
  /// The table follows the header.
  std::uint64_t tableBytes = 0;
  std::uint64_t tableChecksum = 0;

  std::uint64_t tableEnd() const { return sizeof(FileHeader) + tableBytes; }
  std::uint64_t weightArea() const {
    return alignUp(tableEnd(), segmentAlignment);
  }
};
static_assert(sizeof(FileHeader) == 32);

} // namespace tilewright
