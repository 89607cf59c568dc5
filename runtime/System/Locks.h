// Files that say what other processes are doing. The system lets go of them
// when their holder dies.

#pragma once

#include "runtime/System/Handle.h"

#include <filesystem>

namespace tilewright {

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
  SystemHandle file;
};

/// A lock that one object of all those with its path may hold.
class FileLock {
public:
  /// Where the file cannot be made or locked, the lock is always free.
  explicit FileLock(const std::filesystem::path &path);

  /// Whether this object holds it now.
  bool tryLock();
  void unlock();

private:
  SystemHandle file;
  bool isHeld = false;
};

} // namespace tilewright
