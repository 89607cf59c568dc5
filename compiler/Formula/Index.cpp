// The arithmetic and the simplification rules of Index.

#include "compiler/Formula/Index.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

namespace mlir::tw {
namespace {

using llvm::divideFloorSigned;

Interval rangeOf(const Atom &atom) {
  if (atom.kind != Atom::Kind::Quotient)
    return {0, atom.size - 1};
  Interval dividend = atom.dividend->range();
  return {divideFloorSigned(dividend.low, atom.size),
          divideFloorSigned(dividend.high, atom.size)};
}

/// The quotient that every value of `index` has, if they share one.
std::optional<int64_t> soleQuotient(const Index &index, int64_t divisor) {
  Interval range = index.range();
  int64_t quotient = divideFloorSigned(range.low, divisor);
  if (quotient != divideFloorSigned(range.high, divisor))
    return std::nullopt;
  return quotient;
}

Index division(Atom::Kind kind, const Index &dividend, int64_t divisor) {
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
  auto order = std::tie(kind, variable, size) <=>
               std::tie(other.kind, other.variable, other.size);
  if (std::is_neq(order) || dividend == other.dividend)
    return order;
  return *dividend <=> *other.dividend;
}

Index Index::variable(unsigned number, int64_t extent) {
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

Index Index::operator*(int64_t factor) const {
  if (factor == 0)
    return 0;
  Index product = *this;
  product.offset *= factor;
  for (Summand &part : product.parts)
    part.scale *= factor;
  return product;
}

/// Returns (whole, rest) such that this is whole * divisor + rest.
std::pair<Index, Index> Index::separate(int64_t divisor) const {
  Index whole = divideFloorSigned(offset, divisor);
  Index rest = offset - whole.offset * divisor;
  for (const Summand &part : parts) {
    if (part.scale % divisor == 0)
      whole.parts.push_back({part.atom, part.scale / divisor});
    else
      rest.parts.push_back(part);
  }
  return {whole, rest};
}

/// The largest factor of `divisor` by which this divides without leaving a
/// division behind: 8 for (8 * a + b) / 32 when b is below 8.
int64_t Index::commonStep(int64_t divisor) const {
  int64_t best = 1;
  for (const Summand &part : parts)
    for (const Summand &other : parts) {
      int64_t step = std::gcd(divisor, std::gcd(part.scale, other.scale));
      if (step > best && soleQuotient(separate(step).second, step))
        best = step;
    }
  return best;
}

Index Index::floorDiv(int64_t divisor) const {
  auto [whole, rest] = separate(divisor);
  if (std::optional<int64_t> quotient = soleQuotient(rest, divisor))
    return whole + *quotient;
  if (int64_t step = rest.commonStep(divisor); step > 1)
    return whole + rest.floorDiv(step).floorDiv(divisor / step);
  if (const Atom *inner = soleAtom(rest, Atom::Kind::Quotient))
    return whole + (*inner->dividend + rest.offset * inner->size)
                       .floorDiv(inner->size * divisor);
  if (const Atom *inner = soleAtom(rest, Atom::Kind::Remainder);
      inner && rest.offset == 0 && inner->size % divisor == 0)
    return whole +
           inner->dividend->floorDiv(divisor).mod(inner->size / divisor);
  return whole + division(Atom::Kind::Quotient, rest, divisor);
}

Index Index::mod(int64_t divisor) const {
  Index rest = separate(divisor).second;
  if (std::optional<int64_t> quotient = soleQuotient(rest, divisor))
    return rest - *quotient * divisor;
  if (int64_t step = rest.commonStep(divisor); step > 1)
    return rest.floorDiv(step).mod(divisor / step) * step + rest.mod(step);
  if (const Atom *inner = soleAtom(rest, Atom::Kind::Remainder);
      inner && inner->size % divisor == 0)
    return (*inner->dividend + rest.offset).mod(divisor);
  return division(Atom::Kind::Remainder, rest, divisor);
}

Index Index::substitute(function_ref<Index(const Atom &)> replacement) const {
  Index result = offset;
  for (const auto &[atom, scale] : parts) {
    Index value;
    if (atom.kind == Atom::Kind::Variable)
      value = replacement(atom);
    else if (atom.kind == Atom::Kind::Quotient)
      value = atom.dividend->substitute(replacement).floorDiv(atom.size);
    else
      value = atom.dividend->substitute(replacement).mod(atom.size);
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

Interval Index::range() const {
  Interval total{offset, offset};
  for (const auto &[atom, scale] : parts) {
    Interval range = rangeOf(atom);
    total.low += scale * (scale > 0 ? range.low : range.high);
    total.high += scale * (scale > 0 ? range.high : range.low);
  }
  return total;
}

int64_t Index::knownDivisor() const {
  int64_t divisor = std::abs(offset);
  for (const Summand &part : parts)
    divisor = std::gcd(divisor, part.scale);
  return divisor;
}

bool Index::uses(unsigned variable) const { return stride(variable) != 0; }

std::optional<int64_t> Index::stride(unsigned variable) const {
  int64_t stride = 0;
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

Index linearize(ArrayRef<Index> indices, ArrayRef<int64_t> shape) {
  Index position;
  for (auto [index, extent] : llvm::zip_equal(indices, shape))
    position = position * extent + index;
  return position;
}

Indices delinearize(const Index &position, ArrayRef<int64_t> shape) {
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

Indices reshapeIndices(ArrayRef<Index> indices, ArrayRef<int64_t> shape,
                       ArrayRef<int64_t> other) {
  Indices result;
  while (!other.empty()) {
    // The fewest leading dimensions of each that hold equally many elements.
    size_t taken = 0;
    size_t given = 1;
    for (int64_t have = 1, want = other.front(); have != want;) {
      if (have < want)
        have *= shape[taken++];
      else
        want *= other[given++];
    }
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
