// Files.h and Locks.h, for Windows.

#include "runtime/System/Files.h"

#include "runtime/Base/InputFiles.h"
#include "runtime/System/FileErrors.h"
#include "runtime/System/Locks.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Windows/Win32.h"

#include <algorithm>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

using namespace windows;

/// The system does it even if the process is killed.
bool removeWhenClosed(const SystemHandle &file, bool removes) {
  FILE_DISPOSITION_INFO fate = {removes};
  return ::SetFileInformationByHandle(handleOf(file), FileDispositionInfo,
                                      &fate, sizeof fate) != 0;
}

bool move(const fs::path &from, const fs::path &to) {
  return ::MoveFileExW(from.c_str(), to.c_str(),
                       MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0;
}

/// Both names are extended ones.
fs::path hiddenBeside(const fs::path &path) {
  const std::wstring &name = path.native();
  return name.substr(0, name.rfind(L'\\') + 1) + L'.' + widen(uniqueName());
}

/// Returns the error's code. A file that is mapped, as a package that is tuned
/// in place, cannot be replaced, but it can be moved out of the way.
DWORD replace(const fs::path &from, const fs::path &to) {
  if (move(from, to))
    return ERROR_SUCCESS;
  const DWORD code = ::GetLastError();
  const fs::path aside = hiddenBeside(to);
  const DWORD unreplaceable =
      FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_DIRECTORY;
  if ((::GetFileAttributesW(to.c_str()) & unreplaceable) != 0 ||
      !move(to, aside))
    return code;
  if (!move(from, to)) {
    move(aside, to);
    return code;
  }
  openFile(aside, DELETE, OPEN_EXISTING, shareAll, FILE_FLAG_DELETE_ON_CLOSE);
  return ERROR_SUCCESS;
}

} // namespace

// What a failed call left must last until it is reported.
SystemHandle::~SystemHandle() {
  const DWORD code = ::GetLastError();
  if (*this)
    ::CloseHandle(handleOf(*this));
  ::SetLastError(code);
}

MappedFile::MappedFile(const fs::path &path) {
  const fs::file_type type = typeOfFile(path);
  if (type == fs::file_type::directory || type == fs::file_type::character)
    throw irregularFileError(path);
  const SystemHandle file = openFile(path, GENERIC_READ);
  LARGE_INTEGER size;
  if (!file || ::GetFileSizeEx(handleOf(file), &size) == 0)
    throw readError(path, describe());
  if (size.QuadPart > 0) {
    const SystemHandle section = own(::CreateFileMappingW(
        handleOf(file), nullptr, PAGE_READONLY, 0, 0, nullptr));
    const void *start =
        section ? ::MapViewOfFile(handleOf(section), FILE_MAP_READ, 0, 0, 0)
                : nullptr;
    if (start == nullptr)
      throw readError(path, describe());
    mapping = {static_cast<const std::byte *>(start),
               static_cast<std::size_t>(size.QuadPart)};
  }
  noteInputFile(path);
}

MappedFile::~MappedFile() {
  if (!mapping.empty())
    ::UnmapViewOfFile(mapping.data());
}

// Unlocking pages that are not locked takes them out of the working set.
void MappedFile::evict(std::span<const std::byte> part) const {
  ::VirtualUnlock(const_cast<std::byte *>(part.data()), part.size());
}

AtomicFile::AtomicFile(fs::path path)
    : name(std::move(path)), destination(fullName(name)) {
  refuseToReplaceInput(name);
  const fs::file_type type = typeOfFile(name);
  if (destination.empty())
    throw writeError(name, describe(ERROR_PATH_NOT_FOUND));
  if (type == fs::file_type::directory || !destination.has_filename())
    throw writeError(name, "it is a folder");
  if (type == fs::file_type::none)
    throw writeError(name, describe());
  if (type == fs::file_type::character) {
    file = openFile(name, GENERIC_WRITE);
  } else {
    temporary = hiddenBeside(destination);
    file = openFile(temporary, GENERIC_WRITE | DELETE, CREATE_NEW);
    isNameless = file && removeWhenClosed(file, true);
  }
  if (!file)
    throw writeError(name, describe());
}

AtomicFile::~AtomicFile() {
  file = {};
  if (!temporary.empty())
    removeFile(temporary);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  // A network share may refuse a longer write.
  constexpr std::size_t most = std::size_t{16} << 20;
  for (DWORD written = 0; !bytes.empty(); bytes = bytes.subspan(written))
    if (::WriteFile(handleOf(file), bytes.data(),
                    static_cast<DWORD>(std::min(bytes.size(), most)), &written,
                    nullptr) == 0)
      throw writeError(name, describe());
}

void AtomicFile::commit() {
  if (temporary.empty())
    return;
  if (::FlushFileBuffers(handleOf(file)) == 0 ||
      (isNameless && !removeWhenClosed(file, false)))
    throw writeError(name, describe());
  file = {};
  if (const DWORD code = replace(temporary, destination))
    throw writeError(name, describe(code));
  temporary.clear();
}

const char *const TemporaryFolder::variable = "TMP";

// The user's temporary folder is private, and a new one inherits that.
TemporaryFolder::TemporaryFolder()
    : folder(readText([](wchar_t *text, DWORD size) {
               return ::GetTempPathW(size, text);
             }) +
             widen(uniqueName())) {
  if (::CreateDirectoryW(folder.c_str(), nullptr) == 0)
    throw temporaryFolderError(folder, variable);
}

// Its holder is the only one that has it open for writing.
HeldFile::HeldFile(const fs::path &folder) : name(folder / uniqueName()) {
  createFolders(folder);
  file = openFile(name, GENERIC_WRITE | DELETE, CREATE_NEW);
}

HeldFile::~HeldFile() { removeWhenClosed(file, true); }

bool HeldFile::isAbandoned(const fs::path &path) {
  return static_cast<bool>(openFile(path, GENERIC_READ, OPEN_EXISTING,
                                    shareAll & ~FILE_SHARE_WRITE));
}

FileLock::FileLock(const fs::path &path)
    : file(openFile(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS)) {}

// Even its holder cannot take a lock again.
bool FileLock::tryLock() {
  OVERLAPPED start = {};
  isHeld = isHeld || !file ||
           ::LockFileEx(handleOf(file),
                        LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0,
                        1, 0, &start) != 0 ||
           ::GetLastError() != ERROR_LOCK_VIOLATION;
  return isHeld;
}

void FileLock::unlock() {
  if (std::exchange(isHeld, false) && file)
    ::UnlockFile(handleOf(file), 0, 0, 1, 0);
}

} // namespace tilewright
