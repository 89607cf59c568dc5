// All narrow text is UTF-8, whatever the system's code page.

#include "runtime/System/Windows/Win32.h"

#include <algorithm>
#include <array>
#include <locale>

namespace tilewright::windows {
namespace {

struct Errors final : std::error_category {
  const char *name() const noexcept override { return "windows"; }

  std::string message(int code) const override {
    std::array<wchar_t, 512> buffer;
    const std::wstring_view text(
        buffer.data(), ::FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM |
                                            FORMAT_MESSAGE_IGNORE_INSERTS |
                                            FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                        nullptr, static_cast<DWORD>(code), 0,
                                        buffer.data(), buffer.size(), nullptr));
    return text.empty()
               ? "error " + std::to_string(code)
               : narrow(text.substr(0, text.find_last_not_of(L" .\r\n") + 1));
  }
};

} // namespace

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(static_cast<std::size_t>(::MultiByteToWideChar(
      CP_UTF8, 0, text.data(), static_cast<int>(text.size()), wide.data(),
      static_cast<int>(wide.size()))));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(static_cast<std::size_t>(::WideCharToMultiByte(
      CP_UTF8, 0, text.data(), static_cast<int>(text.size()), bytes.data(),
      static_cast<int>(bytes.size()), nullptr, nullptr)));
  return bytes;
}

const std::error_category &errors() {
  static const Errors category;
  return category;
}

// GCC 12.2's std::filesystem::path writes narrow text as UTF-8, but reads it as
// Latin-1, with std::codecvt<wchar_t, char>::do_in. The linker sends those
// calls here, so no conversion of a string to a path can be forgotten. The C++
// library is linked statically, so an application's own is not affected.
std::codecvt_base::result
readUtf8(const void *facet, std::mbstate_t &state, const char *from,
         const char *fromEnd, const char *&fromNext, wchar_t *to,
         wchar_t *toEnd, wchar_t *&toNext) asm("__wrap_" TILEWRIGHT_DO_IN);

std::codecvt_base::result readUtf8(const void *, std::mbstate_t &,
                                   const char *from, const char *fromEnd,
                                   const char *&fromNext, wchar_t *to,
                                   wchar_t *toEnd, wchar_t *&toNext) {
  const std::wstring wide = widen({from, fromEnd});
  const bool fits = std::ssize(wide) <= toEnd - to;
  fromNext = fits ? fromEnd : from;
  toNext = fits ? std::ranges::copy(wide, to).out : to;
  return fits ? std::codecvt_base::ok : std::codecvt_base::partial;
}

} // namespace tilewright::windows
