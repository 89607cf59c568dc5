// The elements of small tensors that follow from open extents: the arithmetic
// that a model does on its shapes.

#pragma once

#include "compiler/Formula/Scalar.h"
#include "dialects/Extent.h"

#include "llvm/ADT/DenseMap.h"

namespace mlir::tw {

class Graph;
class Tensor;

/// The numerator and the denominator of the simplest fraction that rounds to
/// the f32 `scale`, as 1/3 or 0.8, which is what its author meant; or else
/// `scale` and 1.
std::pair<double, double> asMeant(double scale);

class ShapeValues {
public:
  /// A scalar, a fraction whose numerator is open, or else data: the element of
  /// `source` at `position`.
  struct Number {
    Scalar scalar{};
    Extent numerator;
    int64_t denominator = 1;
    Value source;
    int64_t position = 0;

    bool isOpen() const { return !numerator.isFixed(); }
  };
  using Numbers = SmallVector<Number, 1>;

  explicit ShapeValues(Graph &graph) : graph(graph) {}

  /// A tensor of I32 or I64 that holds `values` in any run.
  Tensor hold(ArrayRef<Extent> shape, ArrayRef<Extent> values, bool isLong);
  /// The elements, if they are whole and follow from open extents.
  std::optional<Shape> extentsOf(const Tensor &tensor);
  /// `tensor`, or a constant if its open extents all drop out, or else the same
  /// with less work. Call it for each node, to keep the searches short.
  Tensor simplified(const Tensor &tensor);

  /// For each element of a small tensor of integers, what is known of it. One
  /// that is only moved or widened is traced back to where it was computed.
  Numbers entriesOf(const Tensor &tensor);
  /// The value of an entry, unless that is data which the host has not read.
  std::optional<Extent> extentOf(const Number &entry) const;
  void remember(const Number &entry, const Extent &symbol);

  struct Memory {
    DenseMap<Value, std::shared_ptr<Numbers>> known;
    /// The open values that `hold` has been given.
    Shape held;
    DenseMap<std::pair<Value, int64_t>, Extent> readings;
  } memory;

private:
  using Traced = DenseMap<Value, std::unique_ptr<Numbers>>;

  /// Null for a constant too.
  const Numbers *numbersOf(Value tensor);
  /// Null for a constant or a large tensor.
  const Numbers *trace(Value tensor, Traced &traced);
  /// With `traced`, an element that is data does not make it fail.
  std::optional<Numbers> evaluate(Value tensor, Traced *traced = nullptr);

  Graph &graph;
  int depth = 0;
};

/// The value of `extent` in a body, as an integer of `type`.
Value emitExtent(ImplicitLocOpBuilder &builder, const Extent &extent,
                 Type type);

} // namespace mlir::tw
