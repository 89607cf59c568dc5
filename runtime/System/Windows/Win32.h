// Windows' own header, and what each file of this side needs beside it.

#pragma once

#include "runtime/System/Handle.h"

#include <bit>
#include <filesystem>
#include <string>
#include <system_error>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

namespace tilewright::windows {

inline HANDLE handleOf(const SystemHandle &handle) {
  return std::bit_cast<HANDLE>(handle.get());
}

/// Some calls fail with null, and others with INVALID_HANDLE_VALUE.
inline SystemHandle own(HANDLE handle) {
  return SystemHandle(
      handle == nullptr ? -1 : reinterpret_cast<std::intptr_t>(handle));
}

/// Between UTF-8 and UTF-16. What is malformed becomes U+FFFD.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// Its messages are in UTF-8, unlike those of std::system_category().
const std::error_category &errors();

inline std::string describe(DWORD code = ::GetLastError()) {
  return errors().message(static_cast<int>(code));
}

inline std::system_error failure(const char *action) {
  return {static_cast<int>(::GetLastError()), errors(), action};
}

/// For a call that takes a buffer and its size, and returns the length of its
/// text, or no less than the size if that does not fit. Empty if it fails.
std::wstring readText(const auto &call) {
  std::wstring text(MAX_PATH, L'\0');
  DWORD length = 0;
  while ((length = call(text.data(), static_cast<DWORD>(text.size()))) >=
         text.size())
    text.resize(2 * std::size_t{length});
  text.resize(length);
  return text;
}

/// Absolute, and with the prefix that lifts the limit on its length.
std::wstring extendedName(const std::filesystem::path &path);

inline constexpr DWORD shareAll =
    FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

/// Opens a folder too.
SystemHandle openFile(const std::filesystem::path &path, DWORD access,
                      DWORD creation = OPEN_EXISTING, DWORD sharing = shareAll,
                      DWORD flags = 0);

/// The file of a loaded library, or with null that of the program.
std::filesystem::path fileOf(HMODULE module);

} // namespace tilewright::windows
