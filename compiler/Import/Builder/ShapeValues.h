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
  /// A scalar, or else a fraction whose numerator is open.
  struct Number {
    Scalar scalar{};
    Extent numerator;
    int64_t denominator = 1;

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

private:
  /// Null for a constant too.
  const Numbers *numbersOf(Value tensor);
  std::optional<Numbers> evaluate(Value tensor);

  Graph &graph;
  DenseMap<Value, std::unique_ptr<Numbers>> known;
  /// The open values that `hold` has been given.
  Shape held;
  int depth = 0;
};

/// The value of `extent` in a body, as an integer of `type`.
Value emitExtent(ImplicitLocOpBuilder &builder, const Extent &extent,
                 Type type);

} // namespace mlir::tw
