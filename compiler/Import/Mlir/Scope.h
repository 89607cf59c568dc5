// What the values of an MLIR function have become in the tensor builder.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

using Results = SmallVector<Tensor, 1>;

std::string spell(Type type);

/// The type of a scalar, or of a tensor's elements. Integers count as signed,
/// since each operation says how it means them, and an index is an I64.
ElementType elementTypeOf(Type type);

/// Refuses a shape that `declared` does not allow.
void requireFit(Graph &graph, ArrayRef<Extent> shape, Type declared);

/// The one value of all the elements of `tensor`, if it is stored as such.
TypedAttr splatOf(const Tensor &tensor);

/// One run of a function's body. A scalar is held as a tensor of rank zero.
class Scope {
public:
  explicit Scope(Graph &graph) : graph(graph) {}

  /// Refuses a tensor whose shape the type of `value` does not allow.
  void bind(Value value, const Tensor &tensor);
  Tensor operator[](Value value) const { return tensors.at(value); }
  Results all(ValueRange values) const;

  /// Sizes, offsets and conditions, which must follow from constants and
  /// shapes.
  Shape known(Value value) const;
  Shape known(ArrayRef<OpFoldResult> numbers) const;
  /// The same, for the extents of a tensor.
  Shape shape(ArrayRef<OpFoldResult> numbers) const;

  Graph &graph;

private:
  DenseMap<Value, Tensor> tensors;
};

} // namespace mlir::tw
