// Integer expressions over bounded variables. Views, windows and tiles all
// become arithmetic on these, and the bounds let most divisions fold away.

#pragma once

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <compare>
#include <memory>
#include <optional>
#include <vector>

namespace mlir::tw {

class Index;

/// A summand of an Index before it is scaled.
struct Atom {
  enum class Kind : uint8_t { Variable, Quotient, Remainder };
  Kind kind = Kind::Variable;
  /// A variable's number.
  unsigned variable = 0;
  /// A variable takes the values [0, size). For the others, the divisor.
  int64_t size = 0;
  std::shared_ptr<const Index> dividend;

  std::strong_ordering operator<=>(const Atom &other) const;
  bool operator==(const Atom &other) const {
    return std::is_eq(*this <=> other);
  }
};

struct Summand {
  Atom atom;
  int64_t scale = 0;

  auto operator<=>(const Summand &) const = default;
};

/// Inclusive bounds.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;
};

/// A constant plus scaled atoms, kept sorted and simplified so that equal
/// expressions usually compare equal.
class Index {
public:
  Index(int64_t constant = 0) : offset(constant) {}
  /// A variable over [0, extent). With an extent of one, that is just zero.
  static Index variable(unsigned number, int64_t extent);
  static Index of(const Atom &atom);

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(int64_t factor) const;
  /// Both round towards negative infinity. The divisor is positive.
  Index floorDiv(int64_t divisor) const;
  Index mod(int64_t divisor) const;

  /// Replaces all variables at once.
  Index substitute(function_ref<Index(const Atom &)> replacement) const;
  /// Replaces variable i by values[i].
  Index substitute(ArrayRef<Index> values) const;
  Index substitute(unsigned variable, const Index &value) const;

  int64_t constant() const { return offset; }
  ArrayRef<Summand> summands() const { return parts; }
  bool isConstant() const { return parts.empty(); }
  /// Whether it has no division.
  bool isLinear() const { return parts.empty() || !parts.back().atom.dividend; }
  Interval range() const;
  /// The largest number known to divide every value; 0 for zero itself.
  int64_t knownDivisor() const;
  bool uses(unsigned variable) const;
  /// The change for one step of `variable`, unless it lies under a division.
  std::optional<int64_t> stride(unsigned variable) const;
  /// Visits every atom, those inside dividends too.
  void walk(function_ref<void(const Atom &)> visit) const;

  std::strong_ordering operator<=>(const Index &) const = default;

private:
  Index plus(const Index &other) const;
  Index recombined() const;
  std::pair<Index, Index> separate(int64_t divisor) const;
  int64_t commonStep(int64_t divisor) const;

  std::vector<Summand> parts;
  int64_t offset = 0;
};

using Indices = SmallVector<Index, 4>;

/// The row-major position of `indices` in `shape`, and its inverse.
Index linearize(ArrayRef<Index> indices, ArrayRef<int64_t> shape);
Indices delinearize(const Index &position, ArrayRef<int64_t> shape);

/// The same element's indices when `shape` is reshaped to `other`. The
/// dimensions that a reshape leaves alone keep their indices as they are.
Indices reshapeIndices(ArrayRef<Index> indices, ArrayRef<int64_t> shape,
                       ArrayRef<int64_t> other);

} // namespace mlir::tw
