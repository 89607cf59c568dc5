// Integer expressions over bounded variables. Views, windows and tiles all
// become arithmetic on these, and the bounds let most divisions fold away.

#pragma once

#include "dialects/Extent.h"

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
  /// A Clamp is its dividend, but no more than size - 1.
  enum class Kind : uint8_t { Variable, Quotient, Remainder, Clamp };
  Kind kind = Kind::Variable;
  /// A variable's number.
  unsigned variable = 0;
  /// A variable takes the values [0, size). For the others, the divisor.
  Extent size;
  std::shared_ptr<const Index> dividend;

  std::strong_ordering operator<=>(const Atom &other) const;
  bool operator==(const Atom &other) const {
    return std::is_eq(*this <=> other);
  }
};

struct Summand {
  Atom atom;
  Extent scale;

  std::strong_ordering operator<=>(const Summand &other) const;
  bool operator==(const Summand &) const = default;
};

/// Inclusive bounds.
struct Interval {
  Extent low;
  Extent high;
};

/// A constant plus scaled atoms, kept sorted and simplified so that equal
/// expressions usually compare equal. Constants and scales may be open.
class Index {
public:
  Index(int64_t constant = 0) : offset(constant) {}
  Index(const Extent &constant) : offset(constant) {}
  /// A variable over [0, extent). With an extent of one, that is just zero.
  static Index variable(unsigned number, const Extent &extent);
  static Index of(const Atom &atom);

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(const Extent &factor) const;
  /// Both round towards negative infinity. The divisor is positive.
  Index floorDiv(const Extent &divisor) const;
  Index mod(const Extent &divisor) const;
  /// The nearest value below `limit`. This must not be negative.
  Index clampedBelow(const Extent &limit) const;

  /// Replaces all variables at once.
  Index substitute(function_ref<Index(const Atom &)> replacement) const;
  /// Replaces variable i by values[i].
  Index substitute(ArrayRef<Index> values) const;
  Index substitute(unsigned variable, const Index &value) const;

  Extent constant() const { return offset; }
  ArrayRef<Summand> summands() const { return parts; }
  bool isConstant() const { return parts.empty(); }
  /// Whether it has no division.
  bool isLinear() const { return parts.empty() || !parts.back().atom.dividend; }
  /// Whether no open extent occurs in it, nor bounds its variables.
  bool isFixed() const;
  Interval range() const;
  /// The largest number known to divide every value; 0 for zero itself.
  int64_t knownDivisor() const;
  bool uses(unsigned variable) const;
  /// The change for one step of `variable`, unless it lies under a division.
  std::optional<Extent> stride(unsigned variable) const;
  /// For estimates: that at the typical sizes, or zero if there is none.
  int64_t typicalStride(unsigned variable) const {
    return stride(variable).value_or(0).typical();
  }
  /// Visits every atom, those inside dividends too.
  void walk(function_ref<void(const Atom &)> visit) const;

  std::strong_ordering operator<=>(const Index &other) const;
  bool operator==(const Index &) const = default;

private:
  Index plus(const Index &other) const;
  Index recombined() const;
  std::pair<Index, Index> separate(const Extent &divisor) const;
  Extent commonStep(const Extent &divisor) const;

  std::vector<Summand> parts;
  Extent offset;
};

using Indices = SmallVector<Index, 4>;

/// The row-major position of `indices` in `shape`, and its inverse.
Index linearize(ArrayRef<Index> indices, ArrayRef<Extent> shape);
Indices delinearize(const Index &position, ArrayRef<Extent> shape);

/// The same element's indices when `shape` is reshaped to `other`. The
/// dimensions that a reshape leaves alone keep their indices as they are.
Indices reshapeIndices(ArrayRef<Index> indices, ArrayRef<Extent> shape,
                       ArrayRef<Extent> other);

} // namespace mlir::tw
