// Extents to and from their text. Kernels' keys and sources hold it.

#include "dialects/Extent.h"

#include "llvm/ADT/STLExtras.h"

namespace mlir::tw {
namespace {

using Unknown = Extent::Unknown;

/// In the order of Unknown::Kind.
constexpr std::array<StringLiteral, 5> heads{"s", "div(", "mod(", "min(",
                                             "max("};
constexpr int maxNesting = 64;

std::string spell(const Unknown &x, bool byName) {
  if (x.kind != Unknown::Kind::Symbol)
    return heads.at(size_t(x.kind)).str() + x.left.text(byName) + ", " +
           x.right.text(byName) + ")";
  return byName && !x.name.empty()
             ? x.name
             : "s" + std::to_string(x.number) + "~" + std::to_string(x.typical);
}

class Reader {
public:
  explicit Reader(StringRef text) : rest(text) {}

  std::optional<Extent> whole() {
    Extent value = sum(0);
    return isSound && rest.trim().empty() ? std::optional(value) : std::nullopt;
  }

private:
  bool take(StringRef word) {
    return (rest = rest.ltrim()).consume_front(word);
  }

  template <typename Number>
  Number number() {
    Number value = 0;
    isSound &= !(rest = rest.ltrim()).consumeInteger(10, value);
    return value;
  }

  Extent factor(int depth) {
    const auto *head =
        llvm::find_if(heads, [&](StringRef word) { return take(word); });
    if (head == heads.end())
      return number<int64_t>();
    if (head == heads.begin()) {
      auto symbol = number<unsigned>();
      isSound &= take("~");
      return Extent::symbol(symbol, number<uint32_t>());
    }
    isSound &= depth < maxNesting;
    Extent left = sum(depth + 1);
    isSound &= take(",");
    Extent right = sum(depth + 1);
    isSound &= take(")");
    return Unknown{Unknown::Kind(head - heads.begin())}.appliedTo(left, right);
  }

  Extent sum(int depth) {
    Extent total;
    for (bool isNegative = take("-"); isSound; isNegative = take("-")) {
      Extent term = factor(depth);
      while (take("*"))
        term *= factor(depth);
      total += isNegative ? term * -1 : term;
      if (!take("+") && !rest.starts_with("-"))
        break;
    }
    return total;
  }

  StringRef rest;
  bool isSound = true;
};

} // namespace

std::string Extent::text(bool byName) const {
  if (isFixed())
    return std::to_string(offset);
  std::string text;
  auto add = [&](int64_t scale, const std::string &factors) {
    if (text.empty())
      text = scale < 0 ? "-" : "";
    else
      text += scale < 0 ? " - " : " + ";
    text += std::abs(scale) == 1 && !factors.empty()
                ? factors.substr(1)
                : std::to_string(std::abs(scale)) + factors;
  };
  for (const Monomial &term : monomials()) {
    std::string factors;
    for (const Unknown *factor : term.factors)
      factors += "*" + spell(*factor, byName);
    add(term.scale, factors);
  }
  if (offset != 0)
    add(offset, "");
  return text;
}

std::optional<Extent> Extent::parse(StringRef text) {
  return Reader(text).whole();
}

} // namespace mlir::tw
