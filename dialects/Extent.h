// An integer that may follow from a model's open dimensions: the length of a
// dimension, a stride or an offset. A fixed one costs no more than an int64_t.

#pragma once

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <compare>
#include <concepts>
#include <optional>
#include <string>
#include <vector>

namespace mlir::tw {

/// Kernels index with 32 bits.
constexpr int64_t maxTensorElements = (int64_t(1) << 31) - 1;

/// A polynomial of unknowns, kept in a normal form. So `==` holds only for
/// extents that are equal at every size, and others may still be equal in some
/// run. There is no `<`: ask what `atMost` can prove.
class Extent {
public:
  struct Unknown;
  struct Monomial {
    /// Sorted, with repeats.
    SmallVector<const Unknown *, 2> factors;
    int64_t scale = 0;
  };

  Extent() = default;
  Extent(std::integral auto value) : offset(int64_t(value)) {}
  /// `typical` is the value that estimates and trial runs take. `name` is for
  /// messages.
  static Extent symbol(unsigned number, int64_t typical, int64_t lowest = 0,
                       int64_t highest = maxTensorElements,
                       StringRef name = {});
  static Extent of(const Unknown &unknown);
  static Extent min(const Extent &left, const Extent &right);
  static Extent max(const Extent &left, const Extent &right);

  friend Extent operator+(const Extent &left, const Extent &right) {
    return left.open || right.open ? sum(left, right)
                                   : Extent(left.offset + right.offset);
  }
  friend Extent operator*(const Extent &left, const Extent &right) {
    return left.open || right.open ? product(left, right)
                                   : Extent(left.offset * right.offset);
  }
  friend Extent operator-(const Extent &left, const Extent &right) {
    return left + right * -1;
  }
  Extent &operator+=(const Extent &other) { return *this = *this + other; }
  Extent &operator*=(const Extent &other) { return *this = *this * other; }
  /// The divisor is positive. These mean nothing where an open one is zero.
  Extent floorDiv(const Extent &divisor) const;
  Extent ceilDiv(const Extent &divisor) const {
    return (*this + divisor - 1).floorDiv(divisor);
  }
  Extent mod(const Extent &divisor) const;
  /// (whole, rest), such that this is whole * divisor + rest, with as much in
  /// `whole` as takes no rounding at run time.
  std::pair<Extent, Extent> separate(const Extent &divisor) const;
  /// The quotient, if nothing is left over at any size.
  std::optional<Extent> exactDiv(const Extent &divisor) const;

  bool isFixed() const { return open == nullptr; }
  /// It must be.
  int64_t fixed() const;
  int64_t typical() const { return open ? typicalOfOpen() : offset; }
  /// Its value where symbol number n has the nth of `symbols`.
  int64_t at(ArrayRef<int64_t> symbols) const;
  /// Bounds on its values, not always the tightest.
  int64_t lowest() const { return open ? bound(false) : offset; }
  int64_t highest() const { return open ? bound(true) : offset; }
  /// Whether it is known never to exceed `other`.
  bool atMost(const Extent &other) const {
    return open || other.open ? (other - *this).isNatural()
                              : offset <= other.offset;
  }
  /// Whether no coefficient is negative, which shows without any bounds that it
  /// never is. A tensor's extents are all like this.
  bool isPlain() const;
  /// The largest number known to divide every value; 0 for zero itself.
  int64_t knownDivisor() const;

  int64_t constant() const { return offset; }
  ArrayRef<Monomial> monomials() const {
    return open ? ArrayRef(*open) : ArrayRef<Monomial>();
  }
  /// Replaces the polynomial's own unknowns, not those inside them.
  Extent substitute(function_ref<Extent(const Unknown &)> replacement) const;

  /// Such as `2*s0~8*s1~3 + 1`, where each symbol's number and typical value
  /// stand; or, if `byName`, `2*batch*length + 1`.
  std::string text(bool byName = false) const;
  /// Reads the first of those. Symbols get the widest bounds.
  static std::optional<Extent> parse(StringRef text);

  friend bool operator==(const Extent &, const Extent &) = default;
  /// An arbitrary order, which is the same in every process.
  std::strong_ordering compare(const Extent &other) const {
    return open == other.open ? offset <=> other.offset : compareOpen(other);
  }
  // NOLINTNEXTLINE(readability-identifier-naming): LLVM looks for this name.
  friend llvm::hash_code hash_value(const Extent &extent) {
    return llvm::hash_combine(extent.offset, extent.open);
  }

private:
  Extent(int64_t constant, std::vector<Monomial> monomials);
  static Extent sum(const Extent &left, const Extent &right);
  static Extent product(const Extent &left, const Extent &right);
  int64_t typicalOfOpen() const;
  int64_t bound(bool isUpper) const;
  bool isNatural(int depth = 3) const;
  std::strong_ordering compareOpen(const Extent &other) const;

  int64_t offset = 0;
  /// Interned for the life of the process.
  const std::vector<Monomial> *open = nullptr;
};

/// A number that is known only at run time, and is never negative. Equal ones
/// have one address.
struct Extent::Unknown {
  enum class Kind : uint8_t { Symbol, Quotient, Remainder, Minimum, Maximum };

  Kind kind = Kind::Symbol;
  /// Of a symbol.
  unsigned number = 0;
  std::string name;
  /// Of the others. Neither side of a division is negative.
  Extent left;
  Extent right;
  int64_t typical = 0;
  int64_t lowest = 0;
  int64_t highest = 0;

  /// The same operation on other operands.
  Extent appliedTo(const Extent &first, const Extent &second) const;
};

using Shape = SmallVector<Extent, 6>;

Extent productOf(ArrayRef<Extent> extents);
bool isFixed(ArrayRef<Extent> extents);
SmallVector<int64_t> typicalOf(ArrayRef<Extent> extents);

} // namespace mlir::tw
