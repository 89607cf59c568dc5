// What follows for extents from the conditions that every run checks.

#pragma once

#include "dialects/Extent.h"

#include "llvm/ADT/DenseMap.h"

namespace mlir::tw {

/// Null unless `extent` is one unknown, unscaled.
const Extent::Unknown *soleUnknown(const Extent &extent);
/// These two reach the symbols inside other unknowns too.
SmallVector<const Extent::Unknown *> symbolsIn(ArrayRef<Extent> extents);
Extent withSymbols(const Extent &extent,
                   function_ref<Extent(const Extent::Unknown &)> replacement);

class Facts {
public:
  void assumeAtMost(const Extent &left, const Extent &right);
  /// Where it can, this solves for one unknown, which is then replaced.
  void assumeEqual(const Extent &left, const Extent &right);

  /// Whether it can be proved.
  bool atMost(const Extent &left, const Extent &right);
  bool equal(const Extent &left, const Extent &right) {
    return left == right || (atMost(left, right) && atMost(right, left));
  }

  Extent min(const Extent &left, const Extent &right);
  Extent max(const Extent &left, const Extent &right);
  /// The same value, in the form in which most cancels.
  Extent resolved(const Extent &extent);
  /// The value or else zero, in the plain form that a tensor's extent takes.
  Extent settled(const Extent &extent);

  /// How many unknowns its text would name.
  int64_t length(const Extent &extent);

private:
  using Unknown = Extent::Unknown;

  /// These take resolved extents.
  void assumeNatural(const Extent &extent);
  bool isNatural(const Extent &extent);
  void solve(const Extent &zero);

  Extent replaced(const Extent &extent) const;
  Extent rebuilt(const Unknown &unknown);

  /// Extents that are never negative.
  SmallVector<Extent> naturals;
  /// Symbols with tighter bounds than their own.
  DenseMap<const Unknown *, Extent> narrowed;
  DenseMap<const Unknown *, Extent> replacements;
  DenseMap<const Unknown *, Extent> resolutions;
  DenseMap<const Unknown *, int64_t> lengths;
};

} // namespace mlir::tw
