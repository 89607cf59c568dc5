// Includes Catch2, and hides the differences between its versions 2 and 3.

#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Approx;
using Catch::Matchers::ContainsSubstring;
#else
#include <catch2/catch.hpp>
// NOLINTNEXTLINE(readability-identifier-naming): version 3's name.
inline auto ContainsSubstring(const std::string &text) {
  return Catch::Matchers::Contains(text);
}
#endif
