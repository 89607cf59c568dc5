// The arithmetic of extents, and what can be proved of them.

#include "dialects/Extent.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"

#include <map>
#include <mutex>
#include <numeric>
#include <set>

namespace mlir::tw {
namespace {

using Unknown = Extent::Unknown;
using Monomial = Extent::Monomial;
using Monomials = std::vector<Monomial>;
using enum Unknown::Kind;

/// Bounds stop here, which stands for infinity.
constexpr int64_t boundless = int64_t(1) << 62;

int64_t saturated(__int128 value) {
  return int64_t(std::clamp<__int128>(value, -boundless, boundless));
}

std::strong_ordering order(const Unknown &a, const Unknown &b) {
  if (&a == &b)
    return std::strong_ordering::equal;
  auto key = [](const Unknown &x) {
    return std::tie(x.kind, x.number, x.typical, x.lowest, x.highest, x.name);
  };
  auto result = key(a) <=> key(b);
  if (std::is_eq(result))
    result = a.left.compare(b.left);
  return std::is_eq(result) ? a.right.compare(b.right) : result;
}

/// Higher degrees first, which multiplying preserves, as long division needs.
std::strong_ordering order(const Monomial &a, const Monomial &b) {
  if (a.factors.size() != b.factors.size())
    return b.factors.size() <=> a.factors.size();
  for (auto [x, y] : llvm::zip_equal(a.factors, b.factors))
    if (x != y)
      return order(*x, *y);
  return std::strong_ordering::equal;
}

std::strong_ordering order(ArrayRef<Monomial> a, ArrayRef<Monomial> b) {
  return std::lexicographical_compare_three_way(
      a.begin(), a.end(), b.begin(), b.end(),
      [](const Monomial &x, const Monomial &y) {
        auto result = order(x, y);
        return std::is_eq(result) ? x.scale <=> y.scale : result;
      });
}

struct Precedes {
  bool operator()(const auto &a, const auto &b) const {
    return std::is_lt(order(a, b));
  }
  bool operator()(const Unknown *a, const Unknown *b) const {
    return (*this)(*a, *b);
  }
};

template <typename Item>
const Item &intern(Item item) {
  static std::mutex mutex;
  static std::set<Item, Precedes> items;
  const std::scoped_lock lock(mutex);
  return *items.insert(std::move(item)).first;
}

/// The monomials, and last the constant as one.
Monomials termsOf(const Extent &extent) {
  Monomials terms = extent.monomials().vec();
  if (extent.constant() != 0)
    terms.push_back({{}, extent.constant()});
  return terms;
}

/// `dividend` is not negative.
Extent divide(Unknown::Kind kind, const Extent &dividend,
              const Extent &divisor) {
  if (dividend.atMost(divisor - 1))
    return kind == Quotient ? 0 : dividend;
  int64_t usual = divisor.typical();
  Unknown result{.kind = kind, .left = dividend, .right = divisor};
  if (kind == Remainder) {
    result.typical = usual > 0 ? dividend.typical() % usual : 0;
    result.highest = divisor.highest() - 1;
    return Extent::of(result);
  }
  result.typical = usual > 0 ? dividend.typical() / usual : 0;
  if (divisor.lowest() > 0)
    result.lowest = std::max<int64_t>(dividend.lowest(), 0) / divisor.highest();
  result.highest = dividend.highest() / std::max<int64_t>(divisor.lowest(), 1);
  return Extent::of(result);
}

/// The result is not negative.
Extent choose(Unknown::Kind kind, Extent left, Extent right) {
  if (std::is_gt(left.compare(right)))
    std::swap(left, right);
  auto pick = [&](int64_t a, int64_t b) {
    return std::max<int64_t>(kind == Minimum ? std::min(a, b) : std::max(a, b),
                             0);
  };
  return Extent::of({.kind = kind,
                     .left = left,
                     .right = right,
                     .typical = pick(left.typical(), right.typical()),
                     .lowest = pick(left.lowest(), right.lowest()),
                     .highest = pick(left.highest(), right.highest())});
}

int64_t evaluate(const Extent &extent,
                 function_ref<int64_t(const Unknown &)> valueOf) {
  __int128 total = extent.constant();
  for (const auto &[factors, scale] : extent.monomials()) {
    int64_t value = scale;
    for (const Unknown *factor : factors)
      value = saturated(__int128(value) * valueOf(*factor));
    total += value;
  }
  return saturated(total);
}

} // namespace

Extent::Extent(int64_t constant, Monomials monomials) : offset(constant) {
  llvm::sort(monomials, Precedes());
  Monomials merged;
  for (Monomial &term : monomials) {
    if (term.factors.empty())
      offset += term.scale;
    else if (!merged.empty() && merged.back().factors == term.factors)
      merged.back().scale += term.scale;
    else
      merged.push_back(std::move(term));
  }
  llvm::erase_if(merged, [](const Monomial &term) { return term.scale == 0; });
  if (!merged.empty())
    open = &intern(std::move(merged));
}

Extent Extent::symbol(unsigned number, int64_t typical, int64_t lowest,
                      int64_t highest, StringRef name) {
  return of({.number = number,
             .name = name.str(),
             .typical = typical,
             .lowest = lowest,
             .highest = highest});
}

Extent Extent::of(const Unknown &unknown) {
  return {0, {Monomial{{&intern(unknown)}, 1}}};
}

Extent Extent::sum(const Extent &left, const Extent &right) {
  if (left.isFixed() || right.isFixed()) {
    Extent moved = left.isFixed() ? right : left;
    moved.offset = left.offset + right.offset;
    return moved;
  }
  Monomials terms = *left.open;
  llvm::append_range(terms, *right.open);
  return {left.offset + right.offset, std::move(terms)};
}

Extent Extent::product(const Extent &left, const Extent &right) {
  if (left == 1 || right == 1)
    return left == 1 ? right : left;
  Monomials terms;
  for (const Monomial &a : termsOf(left))
    for (const Monomial &b : termsOf(right)) {
      Monomial &term = terms.emplace_back(
          Monomial{{}, saturated(__int128(a.scale) * b.scale)});
      std::ranges::merge(a.factors, b.factors, std::back_inserter(term.factors),
                         Precedes());
    }
  return {0, std::move(terms)};
}

Extent Extent::min(const Extent &left, const Extent &right) {
  if (left.atMost(right) || right.atMost(left))
    return left.atMost(right) ? left : right;
  return left.isNatural() && right.isNatural() ? choose(Minimum, left, right)
                                               : left - max(left - right, 0);
}

Extent Extent::max(const Extent &left, const Extent &right) {
  if (left.atMost(right) || right.atMost(left)) {
    Extent larger = left.atMost(right) ? right : left;
    // This is how an extent is made plain.
    if (larger.isPlain() || (left != 0 && right != 0))
      return larger;
  }
  return left.isNatural() || right.isNatural() ? choose(Maximum, left, right)
                                               : right + max(left - right, 0);
}

std::pair<Extent, Extent> Extent::separate(const Extent &divisor) const {
  if (divisor.isFixed()) {
    Extent whole = llvm::divideFloorSigned(offset, divisor.offset);
    for (const Monomial &term : monomials())
      if (term.scale % divisor.offset == 0)
        whole += Extent(0, {{term.factors, term.scale / divisor.offset}});
    return {whole, *this - whole * divisor};
  }
  const Monomial &lead = divisor.open->front();
  for (const Monomial &term : monomials()) {
    if (term.scale % lead.scale != 0 ||
        !std::ranges::includes(term.factors, lead.factors, Precedes()))
      continue;
    Monomial part{{}, term.scale / lead.scale};
    std::ranges::set_difference(term.factors, lead.factors,
                                std::back_inserter(part.factors), Precedes());
    Extent taken(0, {part});
    auto [whole, rest] = (*this - taken * divisor).separate(divisor);
    return {whole + taken, rest};
  }
  return {0, *this};
}

std::optional<Extent> Extent::exactDiv(const Extent &divisor) const {
  if (divisor == 0)
    return std::nullopt;
  auto [whole, rest] = separate(divisor);
  return rest == 0 ? std::optional(whole) : std::nullopt;
}

Extent Extent::floorDiv(const Extent &divisor) const {
  if (divisor == 0)
    return 0;
  auto [whole, rest] = separate(divisor);
  if (rest == 0 || (rest.isFixed() && divisor.isFixed()))
    return whole;
  if (!divisor.isFixed() || !rest.isNatural())
    std::tie(whole, rest) = std::pair(Extent(), *this);
  if (!rest.isNatural())
    return divide(Quotient, max(rest, 0), divisor) -
           divide(Quotient, max(rest * -1, 0) + max(divisor - 1, 0), divisor);
  if (!divisor.isFixed())
    return divide(Quotient, rest, divisor);
  if (int64_t step =
          std::gcd((rest - rest.offset).knownDivisor(), divisor.offset);
      step > 1)
    return whole + rest.floorDiv(step).floorDiv(divisor.offset / step);
  // Strided windows divide again and again.
  const Monomial &only = rest.open->front();
  if (const Unknown &inner = *only.factors.front();
      rest.open->size() == 1 && only.factors.size() == 1 && only.scale == 1 &&
      inner.kind == Quotient && inner.right.isFixed() &&
      inner.right.offset <= maxTensorElements / divisor.offset)
    return whole + (inner.left + inner.right * rest.offset)
                       .floorDiv(inner.right * divisor);
  return whole + divide(Quotient, rest, divisor);
}

Extent Extent::mod(const Extent &divisor) const {
  if (divisor == 0)
    return 0;
  Extent rest = separate(divisor).second;
  if (rest == 0 || (rest.isFixed() && divisor.isFixed()))
    return rest;
  return rest.isNatural() ? divide(Remainder, rest, divisor)
                          : *this - floorDiv(divisor) * divisor;
}

int64_t Extent::fixed() const {
  if (open)
    llvm::report_fatal_error("an open extent was taken for a fixed one");
  return offset;
}

int64_t Extent::typicalOfOpen() const {
  return evaluate(*this, std::mem_fn(&Unknown::typical));
}

int64_t Extent::at(ArrayRef<int64_t> symbols) const {
  return evaluate(*this, [&](const Unknown &x) -> int64_t {
    if (x.kind == Symbol)
      return symbols[x.number];
    int64_t left = x.left.at(symbols);
    int64_t right = x.right.at(symbols);
    if (x.kind == Minimum || x.kind == Maximum)
      return x.kind == Minimum ? std::min(left, right) : std::max(left, right);
    return right <= 0 ? 0 : x.kind == Quotient ? left / right : left % right;
  });
}

int64_t Extent::bound(bool isUpper) const {
  __int128 total = offset;
  for (const auto &[factors, scale] : *open) {
    bool takesHighest = isUpper == (scale > 0);
    int64_t value = scale;
    for (const Unknown *factor : factors)
      value = saturated(__int128(value) *
                        (takesHighest ? factor->highest : factor->lowest));
    if (takesHighest && std::abs(value) == boundless)
      return value;
    total += value;
  }
  return saturated(total);
}

/// Where the bounds do not show it, an unknown that stands alone is replaced by
/// something that can only lower the sum.
bool Extent::isNatural(int depth) const {
  if (lowest() >= 0)
    return true;
  // The search grows as a power of the terms, of which a detector's count of
  // boxes has one for each class.
  constexpr size_t maxTerms = 12;
  if (depth == 0 || monomials().size() > maxTerms || typical() < 0)
    return false;
  thread_local std::map<std::tuple<const void *, int64_t, int>, bool> proved;
  std::tuple<const void *, int64_t, int> key(open, offset, depth);
  if (auto found = proved.find(key); found != proved.end())
    return found->second;
  return proved[key] = llvm::any_of(monomials(), [&](const Monomial &term) {
           if (term.factors.size() > 1)
             return false;
           const Unknown &x = *term.factors.front();
           Extent others = *this - Extent(0, {term});
           auto holdsWith = [&](const Extent &value) {
             return (others + value * term.scale).isNatural(depth - 1);
           };
           if (x.kind == Quotient && x.right.isFixed())
             return (others * x.right + x.right - 1 +
                     (term.scale < 0 ? x.left : x.left - x.right + 1) *
                         term.scale)
                 .isNatural(depth - 1);
           return x.kind == (term.scale < 0 ? Minimum : Maximum) &&
                  (holdsWith(x.left) || holdsWith(x.right));
         });
}

bool Extent::isPlain() const {
  return offset >= 0 && llvm::all_of(monomials(), [](const Monomial &term) {
           return term.scale > 0;
         });
}

int64_t Extent::knownDivisor() const {
  int64_t divisor = std::abs(offset);
  for (const Monomial &term : monomials())
    divisor = std::gcd(divisor, term.scale);
  return divisor;
}

Extent
Extent::substitute(function_ref<Extent(const Unknown &)> replacement) const {
  Extent total = offset;
  for (const auto &[factors, scale] : monomials()) {
    Extent value = scale;
    for (const Unknown *factor : factors)
      value *= replacement(*factor);
    total += value;
  }
  return total;
}

std::strong_ordering Extent::compareOpen(const Extent &other) const {
  return order(monomials(), other.monomials());
}

Extent Extent::Unknown::appliedTo(const Extent &first,
                                  const Extent &second) const {
  if (kind == Minimum || kind == Maximum)
    return kind == Minimum ? min(first, second) : max(first, second);
  return kind == Quotient ? first.floorDiv(second) : first.mod(second);
}

Extent productOf(ArrayRef<Extent> extents) {
  return std::accumulate(extents.begin(), extents.end(), Extent(1),
                         std::multiplies());
}

bool isFixed(ArrayRef<Extent> extents) {
  return llvm::all_of(extents, std::mem_fn(&Extent::isFixed));
}

SmallVector<int64_t> typicalOf(ArrayRef<Extent> extents) {
  return llvm::map_to_vector(extents, std::mem_fn(&Extent::typical));
}

} // namespace mlir::tw
