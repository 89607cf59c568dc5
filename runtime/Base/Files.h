// Reading and writing whole files. Every failure is an Error that names the
// file.

#pragma once

#include <cstddef>

#include "runtime/Base/Process.h"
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
  int descriptor = -1;
  /// Whether `temporary` comes to exist only at the commit.
  bool isNameless = false;
};

/// A new, private folder under $TMPDIR, removed with its contents at the end.
class TemporaryFolder {
public:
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

/// A new, empty file that is removed at the end. If the process dies first, the
/// file stays, and others can tell that nobody holds it.
class HeldFile {
public:
  /// Holds nothing if `folder` cannot be written.
  explicit HeldFile(const std::filesystem::path &folder);
  ~HeldFile();
  HeldFile(const HeldFile &) = delete;
  HeldFile &operator=(const HeldFile &) = delete;

  static bool isAbandoned(const std::filesystem::path &path);

private:
  std::filesystem::path name;
  int descriptor = -1;
};

/// Whether the nearest folder of `path` that exists is on a network file
/// system.
bool isOnNetwork(const std::filesystem::path &path);

/// Throws as an AtomicFile at `path` would, and leaves nothing behind.
void checkWritable(const std::filesystem::path &path);

/// The folder that holds the running program.
std::filesystem::path programFolder();

/// The folder of the shared library that holds this code; empty if unknown.
std::filesystem::path libraryFolder();

} // namespace tilewright
