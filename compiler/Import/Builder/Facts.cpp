// Equalities become replacements of unknowns, and inequalities become bounds.

#include "compiler/Import/Builder/Facts.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::tw {
namespace {

using Unknown = Extent::Unknown;
using enum Unknown::Kind;

Extent withSymbols(const Extent &extent,
                   function_ref<Extent(const Unknown &)> replacement,
                   llvm::SmallDenseMap<const Unknown *, Extent> &done) {
  return extent.substitute([&](const Unknown &x) {
    if (x.kind == Symbol)
      return replacement(x);
    if (auto found = done.find(&x); found != done.end())
      return found->second;
    Extent value = x.appliedTo(withSymbols(x.left, replacement, done),
                               withSymbols(x.right, replacement, done));
    return done[&x] = value;
  });
}

/// Which unknown of an equation had best go: a choice, as it hides the most,
/// and then the last of the symbols.
std::pair<int, unsigned> urgency(const Unknown &x) {
  return {x.kind == Minimum || x.kind == Maximum ? 2 : x.kind == Symbol,
          x.number};
}

} // namespace

const Unknown *soleUnknown(const Extent &extent) {
  ArrayRef<Extent::Monomial> terms = extent.monomials();
  return extent.constant() == 0 && terms.size() == 1 && terms[0].scale == 1 &&
                 terms[0].factors.size() == 1
             ? terms[0].factors.front()
             : nullptr;
}

SmallVector<const Unknown *> symbolsIn(ArrayRef<Extent> extents) {
  llvm::SetVector<const Unknown *> reached;
  auto reach = [&](const Extent &extent) {
    for (const Extent::Monomial &term : extent.monomials())
      reached.insert_range(term.factors);
  };
  llvm::for_each(extents, reach);
  for (size_t done = 0; done != reached.size();) {
    const Unknown *next = reached[done++];
    reach(next->left);
    reach(next->right);
  }
  reached.remove_if([](const Unknown *x) { return x->kind != Symbol; });
  SmallVector<const Unknown *> symbols(reached.getArrayRef());
  std::ranges::sort(symbols, {}, &Unknown::number);
  return symbols;
}

Extent withSymbols(const Extent &extent,
                   function_ref<Extent(const Unknown &)> replacement) {
  llvm::SmallDenseMap<const Unknown *, Extent> done;
  return withSymbols(extent, replacement, done);
}

void Facts::assumeAtMost(const Extent &left, const Extent &right) {
  assumeNatural(resolved(right - left));
}

void Facts::assumeEqual(const Extent &left, const Extent &right) {
  Extent first = resolved(left);
  Extent second = resolved(right);
  for (auto [choice, chosen] : {std::pair(first, second), {second, first}})
    if (const Unknown *x = soleUnknown(choice); x && x->kind == Minimum) {
      assumeAtMost(chosen, x->left);
      assumeAtMost(chosen, x->right);
    }
  Extent zero = resolved(first - second);
  if (zero.isFixed())
    return;
  solve(zero);
  assumeAtMost(zero, 0);
  assumeAtMost(0, zero);
}

void Facts::solve(const Extent &zero) {
  const Unknown *best = nullptr;
  Extent solution;
  for (const auto &[factors, scale] : zero.monomials()) {
    const Unknown &x = *factors.front();
    if (factors.size() > 1 || (best && urgency(x) <= urgency(*best)))
      continue;
    Extent others = (Extent::of(x) * scale - zero) * (scale < 0 ? -1 : 1);
    std::optional<Extent> value = others.exactDiv(std::abs(scale));
    if (value && value->isPlain() &&
        llvm::none_of(value->monomials(), [&](const Extent::Monomial &term) {
          return llvm::is_contained(term.factors, &x);
        }))
      std::tie(best, solution) = std::pair(&x, *value);
  }
  if (!best)
    return;
  replacements[best] = solution;
  resolutions.clear();
  DenseMap<const Unknown *, Extent> updated;
  for (const auto &[x, value] : replacements)
    updated[x] = settled(value);
  replacements = std::move(updated);
  resolutions.clear();
  for (const Extent &natural : std::exchange(naturals, {}))
    assumeAtMost(0, natural);
}

void Facts::assumeNatural(const Extent &extent) {
  if (extent.isFixed() || isNatural(extent))
    return;
  naturals.push_back(extent);
  resolutions.clear();
  const auto &[factors, scale] = extent.monomials().front();
  if (extent.monomials().size() > 1 || factors.size() > 1)
    return;
  const Unknown &x = *factors.front();
  bool isLower = scale > 0;
  int64_t bound = isLower ? llvm::divideCeilSigned(-extent.constant(), scale)
                          : llvm::divideFloorSigned(extent.constant(), -scale);
  if (x.kind == Symbol) {
    Unknown tighter = *soleUnknown(narrowed.lookup_or(&x, Extent::of(x)));
    (isLower ? tighter.lowest : tighter.highest) =
        std::clamp(bound, tighter.lowest, tighter.highest);
    narrowed[&x] = Extent::of(tighter);
  } else if (x.kind == Quotient && x.right.isFixed()) {
    assumeNatural(isLower ? x.left - x.right * bound
                          : x.right * (bound + 1) - 1 - x.left);
  } else if (x.kind == Minimum || x.kind == Maximum) {
    auto slack = [&](const Extent &side) {
      return isLower ? side - bound : bound - side;
    };
    for (auto [side, other] : {std::pair(x.left, x.right), {x.right, x.left}})
      if (isLower == (x.kind == Minimum) || slack(other).highest() < 0)
        assumeNatural(slack(side));
  }
}

bool Facts::isNatural(const Extent &extent) {
  if (extent.isFixed() || Extent().atMost(extent))
    return extent.isFixed() ? extent.fixed() >= 0 : true;
  if (!narrowed.empty() &&
      Extent().atMost(withSymbols(extent, [&](const Unknown &x) {
        return narrowed.lookup_or(&x, Extent::of(x));
      })))
    return true;
  return llvm::any_of(
      naturals, [&](const Extent &natural) { return natural.atMost(extent); });
}

bool Facts::atMost(const Extent &left, const Extent &right) {
  if (left.isFixed() && right.isFixed())
    return left.atMost(right);
  return left.atMost(right) || isNatural(resolved(right - left));
}

Extent Facts::min(const Extent &left, const Extent &right) {
  if (atMost(left, right))
    return left;
  if (atMost(right, left))
    return right;
  return resolved(atMost(0, left) && atMost(0, right)
                      ? Extent::min(settled(left), settled(right))
                      : Extent::min(left, right));
}

Extent Facts::max(const Extent &left, const Extent &right) {
  if (atMost(left, right))
    return right;
  return atMost(right, left) ? left : resolved(Extent::max(left, right));
}

Extent Facts::replaced(const Extent &extent) const {
  return extent.substitute([&](const Unknown &x) {
    return replacements.lookup_or(&x, Extent::of(x));
  });
}

Extent Facts::rebuilt(const Unknown &unknown) {
  Extent left = resolved(unknown.left);
  Extent right = resolved(unknown.right);
  if (unknown.kind == Minimum || unknown.kind == Maximum) {
    if (isNatural(right - left))
      return unknown.kind == Minimum ? left : right;
    if (isNatural(left - right))
      return unknown.kind == Minimum ? right : left;
    if (left == 0 || right == 0)
      return unknown.appliedTo(left, right);
  } else if (right.isFixed() && (left - left.constant()).isPlain()) {
    return unknown.appliedTo(left, right);
  }
  return unknown.appliedTo(settled(unknown.left), settled(unknown.right));
}

Extent Facts::resolved(const Extent &extent) {
  return extent.substitute([&](const Unknown &x) {
    if (x.kind == Symbol || replacements.contains(&x))
      return replacements.lookup_or(&x, Extent::of(x));
    if (auto found = resolutions.find(&x); found != resolutions.end())
      return found->second;
    Extent value = replaced(rebuilt(x));
    return resolutions[&x] = value;
  });
}

Extent Facts::settled(const Extent &extent) {
  Extent value = resolved(extent);
  if (value.isFixed() || value.isPlain())
    return Extent::max(value, 0);
  // A product keeps its factors, for a reshape to find.
  if (extent.isPlain() && extent.constant() == 0 &&
      extent.monomials().size() == 1 && !soleUnknown(extent))
    return extent.substitute(
        [&](const Unknown &x) { return settled(Extent::of(x)); });
  int64_t step = value.knownDivisor();
  return replaced(Extent::max(value.floorDiv(step), 0)) * step;
}

int64_t Facts::length(const Extent &extent) {
  int64_t total = 0;
  for (const Extent::Monomial &term : extent.monomials())
    for (const Unknown *x : term.factors) {
      if (!lengths.contains(x)) {
        int64_t own = 1 + length(x->left) + length(x->right);
        lengths[x] = own;
      }
      total += lengths[x];
    }
  return total;
}

} // namespace mlir::tw
