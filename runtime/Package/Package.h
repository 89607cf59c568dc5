// A .twp file, opened and verified. No offset, size, index or checksum in a
// Package is wrong.

#pragma once

#include "runtime/Package/Format_generated.h"
#include "runtime/System/Files.h"

#include <optional>
#include <span>
#include <string>

namespace tilewright {

class Package {
public:
  /// Throws an Error that names the file if it is not a sound package.
  static Package open(const std::filesystem::path &path);

  /// `bytes` must outlive the result, and need no alignment.
  static Package fromMemory(std::span<const std::byte> bytes);

  /// One that has not been written. `weights` must outlive the result.
  Package(std::string name, format::PackageT table,
          std::vector<std::span<const std::byte>> weights);

  /// Whether `bytes` begin with a package's magic number.
  static bool looksLikePackage(std::span<const std::byte> bytes);

  /// The file's path, for messages.
  const std::string &name() const { return source; }
  const format::PackageT &table() const { return contents; }
  /// Stands for all its contents. Zero for one that has not been written.
  std::uint64_t digest() const { return tableChecksum; }
  std::span<const std::byte> weight(std::size_t index) const;
  /// None in a kit.
  const std::vector<std::span<const std::byte>> &weights() const {
    return segments;
  }
  /// Throws an Error if this is a kit.
  void requireWeights() const;

  /// Says that a weight has been copied, and need not stay in memory.
  void evictWeight(std::size_t index) const;

private:
  Package(std::span<const std::byte> bytes, std::string name);

  std::string source;
  std::optional<MappedFile> file;
  format::PackageT contents;
  std::uint64_t tableChecksum = 0;
  std::vector<std::span<const std::byte>> segments;
};

} // namespace tilewright
