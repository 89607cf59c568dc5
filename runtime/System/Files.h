// Reading and writing whole files. Every failure is an Error that names the
// file.

#pragma once

#include "runtime/System/Handle.h"
#include "runtime/System/Process.h"

#include <cstddef>
#include <filesystem>
#include <span>

namespace tilewright {

/// A regular file, mapped read-only.
class MappedFile {
public:
  explicit MappedFile(const std::filesystem::path &path);
  ~MappedFile();
  MappedFile(MappedFile &&other) noexcept;
  MappedFile &operator=(MappedFile &&other) noexcept;

  std::span<const std::byte> bytes() const { return mapping; }

  /// Takes `part` of bytes() out of the process's resident memory. It stays
  /// readable.
  void evict(std::span<const std::byte> part) const;

private:
  std::span<const std::byte> mapping;
};

/// A file that appears under its name whole, or not at all.
class AtomicFile {
public:
  /// Creates a temporary file beside `path`.
  explicit AtomicFile(std::filesystem::path path);
  /// Removes the temporary file, unless it was committed.
  ~AtomicFile();
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;

  void write(std::span<const std::byte> bytes);
  void commit();

private:
  std::filesystem::path name;
  /// `name` with its symbolic links followed.
  std::filesystem::path destination;
  /// Empty once committed, and when writing to a device such as /dev/null.
  std::filesystem::path temporary;
  SystemHandle file;
  /// Whether `temporary` comes to exist only at the commit.
  bool isNameless = false;
};

/// A new, private folder among the temporary ones, removed with its contents at
/// the end.
class TemporaryFolder {
public:
  /// The environment variable that says where.
  static const char *const variable;

  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;

  const std::filesystem::path &path() const { return folder; }

private:
  std::filesystem::path folder;
  /// The folder stays its maker's to remove.
  ForkWatch origin;
};

/// Throws as an AtomicFile at `path` would, and leaves nothing behind.
void checkWritable(const std::filesystem::path &path);

} // namespace tilewright
