// The arithmetic and the simplification rules of Index.

#include "compiler/Formula/Index.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace mlir::tw {
namespace {

/// For a summand whose scale has no known sign.
constexpr int64_t farAway = int64_t(1) << 40;

Interval rangeOf(const Atom &atom) {
  if (atom.kind != Atom::Kind::Quotient)
    return {0, atom.size - 1};
  auto [low, high] = atom.dividend->range();
  if (atom.size.isFixed())
    return {low.floorDiv(atom.size), high.floorDiv(atom.size)};
  std::optional<Extent> count = (high + 1).exactDiv(atom.size);
  return {std::min<int64_t>(low.lowest(), 0),
          count ? *count - 1 : std::max<int64_t>(high.highest(), 0)};
}

/// The quotient that every value of `index` has, if they share one.
std::optional<Extent> soleQuotient(const Index &index, const Extent &divisor) {
  auto [low, high] = index.range();
  Extent quotient = low.separate(divisor).first;
  if ((quotient * divisor).atMost(low) &&
      high.atMost((quotient + 1) * divisor - 1))
    return quotient;
  return std::nullopt;
}

Index division(Atom::Kind kind, const Index &dividend, const Extent &divisor) {
  return Index::of({.kind = kind,
                    .size = divisor,
                    .dividend = std::make_shared<const Index>(dividend)});
}

/// The atom of `kind` that, unscaled, is all of `index` but its constant.
const Atom *soleAtom(const Index &index, Atom::Kind kind) {
  if (index.summands().size() != 1)
    return nullptr;
  const Summand &only = index.summands().front();
  return only.scale == 1 && only.atom.kind == kind ? &only.atom : nullptr;
}

} // namespace

std::strong_ordering Atom::operator<=>(const Atom &other) const {
  auto order =
      std::tie(kind, variable) <=> std::tie(other.kind, other.variable);
  if (std::is_eq(order))
    order = size.compare(other.size);
  if (std::is_neq(order) || dividend == other.dividend)
    return order;
  return *dividend <=> *other.dividend;
}

std::strong_ordering Summand::operator<=>(const Summand &other) const {
  auto order = atom <=> other.atom;
  return std::is_eq(order) ? scale.compare(other.scale) : order;
}

std::strong_ordering Index::operator<=>(const Index &other) const {
  auto order = parts <=> other.parts;
  return std::is_eq(order) ? offset.compare(other.offset) : order;
}

Index Index::variable(unsigned number, const Extent &extent) {
  return extent == 1 ? Index() : of({.variable = number, .size = extent});
}

Index Index::of(const Atom &atom) {
  Index index;
  index.parts.push_back({atom, 1});
  return index;
}

Index Index::plus(const Index &other) const {
  Index sum = *this;
  sum.offset += other.offset;
  for (const Summand &part : other.parts) {
    auto place = std::ranges::lower_bound(sum.parts, part.atom, std::less(),
                                          &Summand::atom);
    if (place == sum.parts.end() || place->atom != part.atom) {
      sum.parts.insert(place, part);
      continue;
    }
    place->scale += part.scale;
    if (place->scale == 0)
      sum.parts.erase(place);
  }
  return sum;
}

/// Turns x / c * c + x % c back into x, which is what undoes a reshape.
Index Index::recombined() const {
  for (const Summand &part : parts) {
    if (part.atom.kind != Atom::Kind::Remainder)
      continue;
    const Index &dividend = *part.atom.dividend;
    Index whole = dividend.floorDiv(part.atom.size) * part.atom.size;
    Index scaled = whole * part.scale;
    if (!std::ranges::includes(parts, scaled.parts))
      continue;
    Index spelt = scaled.plus(of(part.atom) * part.scale);
    return plus(spelt * -1).plus(dividend * part.scale).recombined();
  }
  return *this;
}

Index Index::operator+(const Index &other) const {
  return plus(other).recombined();
}

Index Index::operator*(const Extent &factor) const {
  if (factor == 0)
    return 0;
  Index product = *this;
  product.offset *= factor;
  for (Summand &part : product.parts)
    part.scale *= factor;
  return product;
}

/// Returns (whole, rest) such that this is whole * divisor + rest.
std::pair<Index, Index> Index::separate(const Extent &divisor) const {
  auto [wholeOffset, restOffset] = offset.separate(divisor);
  Index whole = wholeOffset;
  Index rest = restOffset;
  for (const Summand &part : parts) {
    if (std::optional<Extent> scale = part.scale.exactDiv(divisor))
      whole.parts.push_back({part.atom, *scale});
    else
      rest.parts.push_back(part);
  }
  return {whole, rest};
}

/// The largest factor of `divisor` by which this divides without leaving a
/// division behind: 8 for (8 * a + b) / 32 when b is below 8.
Extent Index::commonStep(const Extent &divisor) const {
  Extent best = 1;
  auto consider = [&](const Extent &step) {
    if (step != best && step != divisor && step.isPlain() &&
        (step.isFixed() && best.isFixed() ? best.atMost(step)
                                          : bool(step.exactDiv(best))) &&
        divisor.exactDiv(step) && soleQuotient(separate(step).second, step))
      best = step;
  };
  for (const Summand &part : parts) {
    for (const Summand &other : parts)
      consider(std::gcd(
          divisor.knownDivisor(),
          std::gcd(part.scale.knownDivisor(), other.scale.knownDivisor())));
    if (!part.scale.isFixed())
      consider(part.scale);
  }
  return best;
}

Index Index::floorDiv(const Extent &divisor) const {
  if (isConstant())
    return offset.floorDiv(divisor);
  auto [whole, rest] = separate(divisor);
  if (std::optional<Extent> quotient = soleQuotient(rest, divisor))
    return whole + *quotient;
  if (Extent step = rest.commonStep(divisor); step != 1)
    return whole + rest.floorDiv(step).floorDiv(*divisor.exactDiv(step));
  if (const Atom *inner = soleAtom(rest, Atom::Kind::Quotient))
    return whole + (*inner->dividend + rest.offset * inner->size)
                       .floorDiv(inner->size * divisor);
  if (const Atom *inner = soleAtom(rest, Atom::Kind::Remainder);
      inner && rest.offset == 0)
    if (std::optional<Extent> size = inner->size.exactDiv(divisor))
      return whole + inner->dividend->floorDiv(divisor).mod(*size);
  return whole + division(Atom::Kind::Quotient, rest, divisor);
}

Index Index::mod(const Extent &divisor) const {
  if (isConstant())
    return offset.mod(divisor);
  Index rest = separate(divisor).second;
  if (std::optional<Extent> quotient = soleQuotient(rest, divisor))
    return rest - *quotient * divisor;
  if (Extent step = rest.commonStep(divisor); step != 1)
    return rest.floorDiv(step).mod(*divisor.exactDiv(step)) * step +
           rest.mod(step);
  if (const Atom *inner = soleAtom(rest, Atom::Kind::Remainder);
      inner && inner->size.exactDiv(divisor))
    return (*inner->dividend + rest.offset).mod(divisor);
  return division(Atom::Kind::Remainder, rest, divisor);
}

Index Index::clampedBelow(const Extent &limit) const {
  return range().high.atMost(limit - 1)
             ? *this
             : division(Atom::Kind::Clamp, *this, limit);
}

Index Index::substitute(function_ref<Index(const Atom &)> replacement) const {
  Index result = offset;
  for (const auto &[atom, scale] : parts) {
    Index value;
    if (atom.kind == Atom::Kind::Variable)
      value = replacement(atom);
    else if (atom.kind == Atom::Kind::Quotient)
      value = atom.dividend->substitute(replacement).floorDiv(atom.size);
    else if (atom.kind == Atom::Kind::Remainder)
      value = atom.dividend->substitute(replacement).mod(atom.size);
    else
      value = atom.dividend->substitute(replacement).clampedBelow(atom.size);
    result = result.plus(value * scale);
  }
  return result.recombined();
}

Index Index::substitute(ArrayRef<Index> values) const {
  return substitute([&](const Atom &atom) { return values[atom.variable]; });
}

Index Index::substitute(unsigned variable, const Index &value) const {
  return substitute([&](const Atom &atom) {
    return atom.variable == variable ? value : of(atom);
  });
}

bool Index::isFixed() const {
  return offset.isFixed() && llvm::all_of(parts, [](const Summand &part) {
           return part.scale.isFixed() && part.atom.size.isFixed() &&
                  (!part.atom.dividend || part.atom.dividend->isFixed());
         });
}

Interval Index::range() const {
  Interval total{offset, offset};
  for (const auto &[atom, scale] : parts) {
    Interval range = rangeOf(atom);
    bool rises = scale.lowest() >= 0;
    if (!rises && scale.highest() > 0)
      return {-farAway, farAway};
    total.low += scale * (rises ? range.low : range.high);
    total.high += scale * (rises ? range.high : range.low);
  }
  return total;
}

int64_t Index::knownDivisor() const {
  int64_t divisor = offset.knownDivisor();
  for (const Summand &part : parts)
    divisor = std::gcd(divisor, part.scale.knownDivisor());
  return divisor;
}

bool Index::uses(unsigned variable) const { return stride(variable) != 0; }

std::optional<Extent> Index::stride(unsigned variable) const {
  Extent stride;
  for (const auto &[atom, scale] : parts) {
    if (atom.dividend && atom.dividend->uses(variable))
      return std::nullopt;
    if (!atom.dividend && atom.variable == variable)
      stride = scale;
  }
  return stride;
}

void Index::walk(function_ref<void(const Atom &)> visit) const {
  for (const Summand &part : parts) {
    visit(part.atom);
    if (part.atom.dividend)
      part.atom.dividend->walk(visit);
  }
}

Index linearize(ArrayRef<Index> indices, ArrayRef<Extent> shape) {
  Index position;
  for (auto [index, extent] : llvm::zip_equal(indices, shape))
    position = position * extent + index;
  return position;
}

Indices delinearize(const Index &position, ArrayRef<Extent> shape) {
  Indices indices(shape.size());
  Index rest = position;
  for (size_t dim = shape.size(); dim-- > 1;) {
    indices[dim] = rest.mod(shape[dim]);
    rest = rest.floorDiv(shape[dim]);
  }
  if (!shape.empty())
    indices[0] = rest;
  return indices;
}

Indices reshapeIndices(ArrayRef<Index> indices, ArrayRef<Extent> shape,
                       ArrayRef<Extent> other) {
  Indices result;
  while (!other.empty()) {
    // The fewest leading dimensions of each that hold equally many elements.
    size_t taken = 0;
    size_t given = 1;
    while (productOf(shape.take_front(taken)) !=
           productOf(other.take_front(given)))
      if (taken++ == shape.size())
        std::tie(taken, given) = std::pair(0, given + 1);
    result.append(delinearize(
        linearize(indices.take_front(taken), shape.take_front(taken)),
        other.take_front(given)));
    indices = indices.drop_front(taken);
    shape = shape.drop_front(taken);
    other = other.drop_front(given);
  }
  return result;
}

} // namespace mlir::tw
