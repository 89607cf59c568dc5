// A fused tensor computation as one scalar expression of its loops. Layouts,
// schedules, lowering and constant folding all work from this analysis.

#pragma once

#include "compiler/Formula/Index.h"
#include "dialects/Tilewright.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <deque>

namespace mlir::tw {

constexpr int64_t noLoop = -1;

/// The claim that 0 <= index < limit.
struct Bound {
  Index index;
  Extent limit;

  /// The answer, if it is the same for all values of the variables.
  std::optional<bool> decide() const;
  Bound substitute(ArrayRef<Index> values) const {
    return {index.substitute(values), limit};
  }
  bool isFixed() const { return index.isFixed() && limit.isFixed(); }
  bool operator==(const Bound &) const = default;
};

/// A dimension that a Read indexes by data. The index is clamped to the extent.
struct Lookup {
  Extent extent;
  Extent stride;
};

/// A node of a formula. Variable i of its indices is loop i.
struct Term {
  enum class Kind : uint8_t {
    /// The scalar `constant`.
    Constant,
    /// The value of `index`.
    Coordinate,
    /// The element of `input` at `index`, moved by one operand per lookup.
    Read,
    /// The scalar operation `op` of the operands.
    Compute,
    /// Operand 0 where all `bounds` hold, else operand 1.
    Guard,
    /// Operand 0, combined by `op` with operand 1 at each point of `loops`
    /// where all `bounds` hold. `constant` is the identity of `op`.
    Reduce,
    /// The mean of operand 1 over `loops`, weighted by the softmax of operand
    /// 0.
    Attend,
  };

  Kind kind = Kind::Constant;
  Type type;
  SmallVector<const Term *, 2> operands;
  TypedAttr constant;
  Index index;
  unsigned input = 0;
  SmallVector<Lookup, 0> lookups;
  Operation *op = nullptr;
  SmallVector<Bound, 0> bounds;
  SmallVector<unsigned, 4> loops;
  /// Whether an Attend is zero where its weights are NaN.
  bool zeroesNaN = false;
  /// The loops that the value depends on, in ascending order.
  SmallVector<unsigned, 8> freeLoops;

  bool dependsOn(unsigned loop) const {
    return llvm::is_contained(freeLoops, loop);
  }
};

/// A flat array that a formula reads.
struct FormulaInput {
  Type elementType;
  Extent elements;
  bool isConstant = false;
};

/// For each point of the parallel loops, which come first, the output's element
/// at the point's row-major position, or at the `destination`, is `result`.
/// Every other loop belongs to one Reduce or Attend. Terms refer to the scalar
/// operations that were traced, so the IR must outlive the formula.
class Formula {
public:
  Formula() = default;
  Formula(Formula &&) noexcept = default;
  Formula &operator=(Formula &&) noexcept = default;
  Formula(const Formula &) = delete;
  Formula &operator=(const Formula &) = delete;
  ~Formula() = default;

  SmallVector<FormulaInput> inputs;
  Shape extents;
  /// The typical value of each of the kernel's own symbols.
  SmallVector<int64_t> typical;
  unsigned parallelLoops = 0;
  const Term *result = nullptr;
  /// If the kernel works in place, the Read of its last input that each result
  /// replaces. With a lookup it is a scatter: a point whose index is out of
  /// range is left out, and points that meet take turns in row-major order.
  const Term *destination = nullptr;

  /// Takes ownership of a term whose operands belong to this formula.
  const Term *add(Term term);
  /// A formula of the same loops in which each term that the result needs has
  /// been passed through `edit`, operands first. `edit` may add terms.
  Formula rewritten(function_ref<void(Formula &, Term &)> edit) const;

  unsigned loopCount() const { return extents.size(); }
  ArrayRef<Extent> parallelExtents() const {
    return ArrayRef(extents).take_front(parallelLoops);
  }
  bool isOpen(unsigned loop) const { return !extents[loop].isFixed(); }
  /// A loop's typical extent. Estimates and choices go by such sizes, but code
  /// must be right for any.
  int64_t size(unsigned loop) const {
    return std::max<int64_t>(extents[loop].typical(), 1);
  }
  SmallVector<int64_t> sizes() const {
    return llvm::map_to_vector(llvm::seq(loopCount()),
                               [&](unsigned loop) { return size(loop); });
  }
  int64_t outputSize() const {
    return llvm::product_of(
        ArrayRef<int64_t>(sizes()).take_front(parallelLoops));
  }
  Index loop(unsigned number) const {
    return Index::variable(number, extents[number]);
  }
  /// Every loop's variable.
  Indices loops() const;
  /// The row-major position in the parallel loops; and where the result goes,
  /// short of a scatter's lookup.
  Index pointIndex() const;
  Index outputIndex() const {
    return destination ? destination->index : pointIndex();
  }
  /// The output's number among the arrays, which start with the inputs.
  unsigned outputArray() const { return inputs.size() - (destination ? 1 : 0); }
  bool scatters() const { return destination && !destination->lookups.empty(); }
  /// Those under the result and the destination, each once, operands first.
  SmallVector<const Term *> terms() const;
  /// The number of points of `loops`, and its typical value.
  Extent points(ArrayRef<unsigned> loops) const;
  int64_t pointCount(ArrayRef<unsigned> loops) const;
  /// Arithmetic operations, with padding counted as if it were data.
  int64_t flops() const;

private:
  std::deque<Term> storage;
};

/// `root` and the terms under it, each once, operands first.
SmallVector<const Term *> termsUnder(const Term *root);
SmallVector<const Term *> termsUnder(const Term *root, Term::Kind kind);

/// The terms under `root` that have loops of their own: each Reduce and Attend.
SmallVector<const Term *> loopOwnersUnder(const Term *root);

/// Null if there is none. Fusion puts at most one in a kernel.
const Term *findAttention(const Formula &formula);
/// The parallel loops along which an Attend's values vary, but not its weights.
SmallVector<unsigned> columnLoops(const Term &attend);

/// The Read of a constant input that `term` is, or widens; or else null.
const Term *weightRead(const Formula &formula, const Term *term);

/// How far the first step of `loop` typically moves a Read.
int64_t firstStep(const Formula &formula, const Term *read, unsigned loop);

/// Whether a Reduce or an Attend under `root` lies under a Guard.
bool guardsLoops(const Term *root);

/// Whether a Reduce is a sum of products, in which each operand of the product
/// can be reused across a tile.
bool isContraction(const Term &reduce);
/// Whether its products are of floats or of words' bytes, which take one
/// instruction together with their addition.
bool isMultiplyAdd(const Term &reduce);

/// A kernel that is one large sum of products, such as a matrix product or a
/// convolution.
struct Product {
  const Term *sum = nullptr;
  /// The factor that varies along the vector loop, and the one that does not.
  const Term *vectors = nullptr;
  const Term *rows = nullptr;
};

std::optional<Product> matchProduct(const Formula &formula, int64_t vectorLoop);

/// The formula of `output` over `inputs`, with one parallel loop for each of
/// the output's dimensions. Fails with a diagnostic on an operation it cannot
/// read.
FailureOr<Formula> traceFormula(Value output, ValueRange inputs);
FailureOr<Formula> traceFormula(KernelOp kernel);

/// An equal formula with the fewest and plainest loops: none of extent one,
/// none under a division that a split removes, no two that can be merged, and
/// with padding that adds nothing to a reduction left out of it.
Formula normalize(const Formula &formula);

/// The normalised formula of `kernel`, whose loops its schedule refers to.
FailureOr<Formula> analyzeKernel(KernelOp kernel);

/// "map", "reduce", "contract", "attend" or "scatter"; and that with the
/// extents of the loops, where `~8` is an open one that is typically 8.
StringRef kindName(const Formula &formula);
std::string summarize(const Formula &formula);

} // namespace mlir::tw
