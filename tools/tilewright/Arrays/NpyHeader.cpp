// Parses and prints the little Python that a header holds, such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }

#include "tools/tilewright/Arrays/NpyHeader.h"

#include "runtime/Base/Error.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

namespace tilewright::arrays {
namespace {

using format::ElementType;
using TypeCode = std::pair<ElementType, std::string_view>;

constexpr auto typeCodes = std::to_array<TypeCode>({
    {ElementType::F16, "f2"},
    {ElementType::F32, "f4"},
    {ElementType::F64, "f8"},
    {ElementType::I8, "i1"},
    {ElementType::I16, "i2"},
    {ElementType::I32, "i4"},
    {ElementType::I64, "i8"},
    {ElementType::U8, "u1"},
    {ElementType::U16, "u2"},
    {ElementType::U32, "u4"},
    {ElementType::U64, "u8"},
    {ElementType::Bool, "b1"},
    {ElementType::BF16, "u2"},
});

Error unsupportedType(std::string_view name) {
  return {Fault::Input,
          fmt::format("NumPy type '{}' is not supported; save an array of "
                      "floats, integers or booleans",
                      name.substr(0, 20))};
}

class Parser {
public:
  explicit Parser(std::string_view text) : rest(text) {}

  NpyHeader parse() {
    std::set<std::string_view> keys;
    require(accept("{"));
    parseList("}", [&] {
      const std::string_view key = parseString();
      require(keys.insert(key).second && accept(":"));
      parseValueOf(key);
    });
    require(keys.size() == 3);
    return header;
  }

private:
  static void require(bool condition) {
    if (!condition)
      throw Error(Fault::Input, "the array's header is malformed; save the "
                                "array again with NumPy");
  }

  void skipSpace() {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
  }

  bool accept(std::string_view token) {
    skipSpace();
    const bool found = rest.starts_with(token);
    rest.remove_prefix(found ? token.size() : 0);
    return found;
  }

  /// Items between commas, with perhaps a comma after the last.
  template <typename ParseItem>
  void parseList(std::string_view close, const ParseItem &parseItem) {
    while (!accept(close)) {
      parseItem();
      if (!accept(",")) {
        require(accept(close));
        return;
      }
    }
  }

  std::string_view parseString() {
    const bool single = accept("'");
    require(single || accept("\""));
    const std::size_t end = rest.find(single ? '\'' : '"');
    require(end != std::string_view::npos);
    const std::string_view text = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return text;
  }

  void parseValueOf(std::string_view key) {
    if (key == "descr") {
      parseType();
    } else if (key == "fortran_order") {
      header.fortranOrder = accept("True");
      require(header.fortranOrder || accept("False"));
    } else {
      require(key == "shape" && accept("("));
      parseList(")", [&] { parseExtent(); });
    }
  }

  void parseType() {
    if (accept("["))
      throw unsupportedType("structured");
    const std::string_view name = parseString();
    const std::size_t marks = name.find_first_of("<>|=") == 0 ? 1 : 0;
    const auto *code =
        std::ranges::find(typeCodes, name.substr(marks), &TypeCode::second);
    if (code == typeCodes.end())
      throw unsupportedType(name);
    header.type = code->first;
    header.bigEndian = name.starts_with('>');
  }

  void parseExtent() {
    constexpr std::size_t maxRank = 64;
    skipSpace();
    std::int64_t extent = 0;
    const auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), extent);
    require(error == std::errc() && extent >= 0 &&
            header.shape.size() < maxRank);
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    // Python 2 marked its long integers.
    accept("L");
    header.shape.push_back(extent);
  }

  std::string_view rest;
  NpyHeader header;
};

} // namespace

NpyHeader parseNpyHeader(std::string_view text) { return Parser(text).parse(); }

std::string printNpyHeader(ElementType type,
                           std::span<const std::int64_t> shape) {
  std::string extents;
  for (const std::int64_t extent : shape)
    extents += fmt::format("{}, ", extent);
  return fmt::format(
      "{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
      std::ranges::find(typeCodes, type, &TypeCode::first)->second, extents);
}

} // namespace tilewright::arrays
