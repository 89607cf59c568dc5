// Makes text from a file safe to show. A name in a model may hold line breaks
// or a terminal's escape sequences.

#pragma once

#include <string>
#include <string_view>

namespace tilewright {

/// `text` with each control character spelt as \xNN.
inline std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f)
      result += {'\\', 'x', digits[code / 16], digits[code % 16]};
    else
      result += letter;
  }
  return result;
}

} // namespace tilewright
