// Markup that text cannot get into unescaped.

#pragma once

#include "tools/Console/Printable.h"

#include <fmt/format.h>

namespace tilewright::command {

struct Html {
  Html &operator+=(const Html &more) {
    markup += more.markup;
    return *this;
  }

  std::string markup;
};

/// Markup stays as it is, a number is left to the pattern, and text is escaped.
inline const std::string &inMarkup(const Html &value) { return value.markup; }

template <typename Number>
  requires std::is_arithmetic_v<Number>
Number inMarkup(Number value) {
  return value;
}

inline std::string inMarkup(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text))
    if (std::string_view("<>&\"'").find(letter) != std::string_view::npos)
      escaped += fmt::format("&#{};", int{letter});
    else
      escaped += letter;
  return escaped;
}

/// As fmt::format. `pattern` is a literal.
Html html(const char *pattern, const auto &...values) {
  return {fmt::format(fmt::runtime(pattern), inMarkup(values)...)};
}

} // namespace tilewright::command
