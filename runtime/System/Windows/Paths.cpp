// Paths.h for Windows. Every call gets an extended name, so a path may be long
// whatever the application's manifest and the registry say.

#include "runtime/System/Paths.h"

#include "runtime/System/Process.h"
#include "runtime/System/Windows/Win32.h"

#include <optional>
#include <tuple>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

using namespace windows;

constexpr std::wstring_view extendedPrefix = LR"(\\?\)";
constexpr std::wstring_view sharePrefix = LR"(\\?\UNC\)";
constexpr std::wstring_view devicePrefix = LR"(\\.\)";

/// Nothing where the drive does not number its files, as under WebDAV.
std::optional<std::tuple<DWORD, DWORD, DWORD>> identify(const fs::path &path) {
  BY_HANDLE_FILE_INFORMATION file;
  if (::GetFileInformationByHandle(handleOf(openFile(path, 0)), &file) == 0 ||
      (file.nFileIndexHigh | file.nFileIndexLow) == 0 ||
      (file.nFileIndexHigh & file.nFileIndexLow) == MAXDWORD)
    return std::nullopt;
  return std::tuple(file.dwVolumeSerialNumber, file.nFileIndexHigh,
                    file.nFileIndexLow);
}

/// Of an extended name. It resolves as much as exists.
std::wstring followLinks(const std::wstring &name) {
  const SystemHandle file = openFile(name, 0);
  std::wstring real = readText([&](wchar_t *text, DWORD size) {
    return file ? ::GetFinalPathNameByHandleW(handleOf(file), text, size, 0)
                : 0;
  });
  if (!real.empty())
    return real;
  const std::size_t last = name.rfind(L'\\');
  // Before this lies only a drive, or the word for a share.
  if (last == std::wstring::npos || last < sharePrefix.size())
    return name;
  std::wstring folder = followLinks(name.substr(0, last));
  if (folder.ends_with(L'\\'))
    folder.pop_back();
  return folder + name.substr(last);
}

fs::path underLocalData(const char *folder) {
  const fs::path local = environmentVariable("LOCALAPPDATA");
  return local.empty() ? local : local / "tilewright" / folder;
}

} // namespace

std::wstring windows::extendedName(const fs::path &path) {
  std::wstring full = readText([&](wchar_t *text, DWORD size) {
    return ::GetFullPathNameW(path.c_str(), size, text, nullptr);
  });
  if (full.empty() || full.starts_with(extendedPrefix) ||
      full.starts_with(devicePrefix))
    return full;
  return full.starts_with(LR"(\\)") ? full.replace(0, 2, sharePrefix)
                                    : full.insert(0, extendedPrefix);
}

SystemHandle windows::openFile(const fs::path &path, DWORD access,
                               DWORD creation, DWORD sharing, DWORD flags) {
  return own(::CreateFileW(extendedName(path).c_str(), access, sharing, nullptr,
                           creation, flags | FILE_FLAG_BACKUP_SEMANTICS,
                           nullptr));
}

fs::path windows::fileOf(HMODULE module) {
  return readText([&](wchar_t *text, DWORD size) {
    return ::GetModuleFileNameW(module, text, size);
  });
}

fs::file_type typeOfFile(const fs::path &path) {
  if (extendedName(path).starts_with(devicePrefix))
    return fs::file_type::character;
  const SystemHandle file = openFile(path, FILE_READ_ATTRIBUTES);
  BY_HANDLE_FILE_INFORMATION facts;
  if (file && ::GetFileInformationByHandle(handleOf(file), &facts) != 0)
    return (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0
               ? fs::file_type::directory
               : fs::file_type::regular;
  const DWORD code = ::GetLastError();
  return code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND
             ? fs::file_type::not_found
             : fs::file_type::none;
}

bool isSameFile(const fs::path &a, const fs::path &b) {
  const auto first = identify(a);
  return first ? first == identify(b) : !isMissing(a) && isSamePlace(a, b);
}

fs::path fullName(const fs::path &path) {
  return followLinks(extendedName(path));
}

bool isSamePlace(const fs::path &a, const fs::path &b) {
  const fs::path first = fullName(a);
  return !first.empty() &&
         ::CompareStringOrdinal(first.c_str(), -1, fullName(b).c_str(), -1,
                                TRUE) == CSTR_EQUAL;
}

void createFolders(const fs::path &path) {
  const std::wstring name = extendedName(path) + L'\\';
  for (std::size_t end = extendedPrefix.size();
       (end = name.find(L'\\', end + 1)) != std::wstring::npos;)
    ::CreateDirectoryW(name.substr(0, end).c_str(), nullptr);
}

void removeFile(const fs::path &path) {
  ::DeleteFileW(extendedName(path).c_str());
}

void removeFolder(const fs::path &path) {
  const std::wstring name = extendedName(path);
  const DWORD kind = ::GetFileAttributesW(name.c_str());
  if ((kind & FILE_ATTRIBUTE_DIRECTORY) == 0)
    return removeFile(name);
  // A path that is missing or empty has every attribute.
  if ((kind & FILE_ATTRIBUTE_REPARSE_POINT) == 0) {
    WIN32_FIND_DATAW entry;
    HANDLE listing = ::FindFirstFileW((name + L"\\*").c_str(), &entry);
    for (bool more = listing != INVALID_HANDLE_VALUE; more;
         more = ::FindNextFileW(listing, &entry) != 0)
      if (const std::wstring own = entry.cFileName; own != L"." && own != L"..")
        removeFolder(std::wstring(name).append(L"\\").append(own));
    ::FindClose(listing);
  }
  ::RemoveDirectoryW(name.c_str());
}

bool isOnNetwork(const fs::path &path) {
  const std::wstring name = extendedName(path);
  return name.starts_with(sharePrefix) ||
         (name.starts_with(extendedPrefix) &&
          ::GetDriveTypeW(name.substr(extendedPrefix.size(), 3).c_str()) ==
              DRIVE_REMOTE);
}

fs::path programFolder() { return fileOf(nullptr).parent_path(); }

// Any user may make a folder such as C:\bin, so only the library's own counts.
std::vector<fs::path> foldersOfHelpers() {
  static constexpr wchar_t marker = 0;
  HMODULE library = nullptr;
  if (::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                               GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                           &marker, &library) == 0)
    return {};
  return {fileOf(library).parent_path()};
}

std::string programFile(const std::string &name) { return name + ".exe"; }

fs::path usualDataFolder() { return underLocalData("data"); }
fs::path usualCacheFolder() { return underLocalData("cache"); }

} // namespace tilewright
