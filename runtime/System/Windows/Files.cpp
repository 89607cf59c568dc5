// Files.h and Locks.h, for Windows.

#include "runtime/System/Files.h"

#include "runtime/Base/InputFiles.h"
#include "runtime/System/FileErrors.h"
#include "runtime/System/Locks.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Windows/Win32.h"

#include <algorithm>
#include <cstring>
#include <vector>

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

/// By its handle, which keeps a virus scanner from getting hold of it first.
bool rename(const SystemHandle &file, const std::wstring &name) {
  // FileRenameInfoEx, with the flags that replace a file even while it is open.
  // MinGW's headers lack these, and so do FAT and some shares.
  constexpr auto newer = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr BOOLEAN replacesAsPosixDoes = 3;
  std::vector<std::byte> memory(sizeof(FILE_RENAME_INFO) +
                                std::span(name).size_bytes());
  auto &request = *reinterpret_cast<FILE_RENAME_INFO *>(memory.data());
  request.FileNameLength = static_cast<DWORD>(std::span(name).size_bytes());
  std::memcpy(memory.data() + offsetof(FILE_RENAME_INFO, FileName), name.data(),
              request.FileNameLength);
  const auto attempt = [&](FILE_INFO_BY_HANDLE_CLASS kind, BOOLEAN flags) {
    request.ReplaceIfExists = flags;
    return ::SetFileInformationByHandle(handleOf(file), kind, &request,
                                        static_cast<DWORD>(memory.size())) != 0;
  };
  return attempt(newer, replacesAsPosixDoes) || attempt(FileRenameInfo, TRUE);
}

/// The name is an extended one.
fs::path hiddenBeside(const fs::path &path) {
  const std::wstring &name = path.native();
  return name.substr(0, name.rfind(L'\\') + 1) + L'.' + widen(uniqueName());
}

/// Returns the error's code. Another program may have the old file open for a
/// moment. One that stays mapped, as a package that is tuned in place, may not
/// be replaceable at all, but can be moved out of the way.
DWORD replace(const SystemHandle &file, const fs::path &name) {
  constexpr int attempts = 10;
  constexpr DWORD pauseMilliseconds = 100;
  const DWORD unreplaceable =
      FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_DIRECTORY;
  DWORD code = ERROR_SUCCESS;
  for (int attempt = 0; attempt < attempts;
       ++attempt, ::Sleep(pauseMilliseconds)) {
    if (rename(file, name))
      return ERROR_SUCCESS;
    code = ::GetLastError();
    if ((code != ERROR_ACCESS_DENIED && code != ERROR_SHARING_VIOLATION) ||
        (::GetFileAttributesW(name.c_str()) & unreplaceable) != 0)
      return code;
  }
  const SystemHandle old = openFile(name, DELETE);
  const fs::path aside = hiddenBeside(name);
  if (!old || !rename(old, aside))
    return code;
  if (!rename(file, name)) {
    rename(old, name);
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
  if (const DWORD code = replace(file, destination))
    throw writeError(name, describe(code));
  file = {};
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
