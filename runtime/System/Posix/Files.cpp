// Files.h and Locks.h, for POSIX.

#include "runtime/System/Files.h"

#include "runtime/Base/InputFiles.h"
#include "runtime/System/FileErrors.h"
#include "runtime/System/Locks.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Posix/Kernel.h"

#include <cerrno>
#include <cstdlib>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

using posix::describe;
using posix::descriptorOf;

SystemHandle openFile(const fs::path &path, int flags, mode_t mode = 0666) {
  return SystemHandle(::open(path.c_str(), flags | O_CLOEXEC, mode));
}

} // namespace

SystemHandle::~SystemHandle() {
  if (*this)
    ::close(descriptorOf(*this));
}

MappedFile::MappedFile(const fs::path &path) {
  // O_NONBLOCK keeps a pipe with no writer from hanging the call.
  const SystemHandle file = openFile(path, O_RDONLY | O_NONBLOCK);
  if (!file)
    throw readError(path, describe(errno));
  struct stat status = {};
  if (::fstat(descriptorOf(file), &status) != 0 || !S_ISREG(status.st_mode))
    throw irregularFileError(path);
  const auto size = static_cast<std::size_t>(status.st_size);
  void *start = size == 0 ? nullptr
                          : ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE,
                                   descriptorOf(file), 0);
  if (start == MAP_FAILED)
    throw readError(path, describe(errno));
  mapping = {static_cast<const std::byte *>(start), size};
  noteInputFile(path);
}

MappedFile::~MappedFile() {
  if (!mapping.empty())
    ::munmap(const_cast<std::byte *>(mapping.data()), mapping.size());
}

void MappedFile::evict(std::span<const std::byte> part) const {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const auto offset = static_cast<std::size_t>(part.data() - mapping.data());
  const std::size_t start = offset / page * page;
  ::madvise(const_cast<std::byte *>(mapping.data()) + start,
            offset + part.size() - start, MADV_DONTNEED);
}

AtomicFile::AtomicFile(fs::path path) : name(std::move(path)) {
  refuseToReplaceInput(name);
  std::error_code error;
  destination = fs::weakly_canonical(name, error);
  if (error || destination.empty())
    throw writeError(name, describe(error ? error.value() : ENOENT));

  const fs::file_status status = fs::status(destination, error);
  if (fs::is_character_file(status)) {
    file = openFile(destination, O_WRONLY);
  } else if (fs::is_directory(status) || !destination.has_filename()) {
    throw writeError(name, describe(EISDIR));
  } else if (fs::is_other(status)) {
    throw writeError(name, describe(ENOTSUP));
  } else {
    const fs::path folder = destination.parent_path();
    temporary = folder / ("." + uniqueName());
    // With no name until it is whole, a killed writer leaves nothing behind.
    file = posix::createNamelessFile(folder.empty() ? "." : folder);
    isNameless = static_cast<bool>(file);
    if (!isNameless)
      file = openFile(temporary, O_WRONLY | O_CREAT | O_EXCL);
  }
  if (!file)
    throw writeError(name, describe(errno));
}

AtomicFile::~AtomicFile() {
  if (!temporary.empty())
    removeFile(temporary);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        ::write(descriptorOf(file), bytes.data(), bytes.size());
    if (written >= 0)
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    else if (errno != EINTR)
      throw writeError(name, describe(errno));
  }
}

void AtomicFile::commit() {
  if (temporary.empty())
    return;
  if (::fsync(descriptorOf(file)) != 0 ||
      (isNameless && !posix::giveName(file, temporary)) ||
      ::rename(temporary.c_str(), destination.c_str()) != 0)
    throw writeError(name, describe(errno));
  temporary.clear();
}

const char *const TemporaryFolder::variable = "TMPDIR";

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  std::string pattern = (error ? "/tmp" : parent) / "tilewright-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr)
    throw temporaryFolderError(pattern, variable);
  folder = pattern;
}

// The file gets its name only once it is locked.
HeldFile::HeldFile(const fs::path &folder) : name(folder / uniqueName()) {
  const fs::path hidden = folder / ("." + name.filename().string());
  createFolders(folder);
  file = openFile(hidden, O_WRONLY | O_CREAT);
  if (::flock(descriptorOf(file), LOCK_EX) == 0)
    ::rename(hidden.c_str(), name.c_str());
  removeFile(hidden);
}

HeldFile::~HeldFile() { removeFile(name); }

bool HeldFile::isAbandoned(const fs::path &path) {
  const bool isFree =
      ::flock(descriptorOf(openFile(path, O_RDONLY)), LOCK_SH | LOCK_NB) == 0;
  // Its holder may have just finished.
  return isFree && !path.filename().string().starts_with('.') &&
         ::access(path.c_str(), F_OK) == 0;
}

FileLock::FileLock(const fs::path &path)
    : file(openFile(path, O_RDWR | O_CREAT, 0600)) {}

bool FileLock::tryLock() {
  isHeld = ::flock(descriptorOf(file), LOCK_EX | LOCK_NB) == 0 ||
           errno != EWOULDBLOCK;
  return isHeld;
}

void FileLock::unlock() {
  if (std::exchange(isHeld, false))
    ::flock(descriptorOf(file), LOCK_UN);
}

} // namespace tilewright
