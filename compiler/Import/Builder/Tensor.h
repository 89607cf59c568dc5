// The tensor builder: values with NumPy's broadcasting whose operations emit
// linalg. Arithmetic.h, Views.h and Reductions.h hold those operations. A
// misuse throws an Error, to which the importer adds the node's name.

#pragma once

#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Types.h"

#include "mlir/IR/Builders.h"

#include <fmt/format.h>
#include <map>

namespace mlir::tw {

using Shape = SmallVector<int64_t>;
/// Positions of dimensions, counted from zero.
using Axes = SmallVector<int64_t>;

/// Kernels index with 32 bits.
constexpr int64_t maxTensorElements = (int64_t(1) << 31) - 1;
constexpr size_t maxTensorRank = 16;

template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> message,
                         Arguments &&...arguments) {
  throw Error(Fault::Input,
              fmt::format(message, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void require(bool condition, fmt::format_string<Arguments...> message,
             Arguments &&...arguments) {
  if (!condition)
    refuse(message, std::forward<Arguments>(arguments)...);
}

/// 1x3x224x224, or "scalar".
std::string spell(ArrayRef<int64_t> shape);
std::string_view spell(ElementType type);

/// Refuses a negative extent, and a shape past the limits above.
int64_t elementCount(ArrayRef<int64_t> shape);

class Graph;

/// A value of static shape. F16 and BF16 tensors are held and computed as f32,
/// and rounded by a cast or when they leave the model.
class Tensor {
public:
  Tensor() = default;
  Tensor(Graph &graph, Value value, ElementType type)
      : owner(&graph), held(value), elementType(type) {}

  /// False for an optional input that is absent.
  explicit operator bool() const { return owner != nullptr; }
  Graph &graph() const { return *owner; }
  Value value() const { return held; }
  ElementType type() const { return elementType; }
  Shape shape() const;
  int64_t rank() const { return std::ssize(shape()); }
  int64_t size() const { return elementCount(shape()); }

  /// These take a position that counts from the end when it is negative.
  int64_t axis(int64_t position) const;
  int64_t dim(int64_t position) const { return shape()[axis(position)]; }
  /// Sorted. Refuses a repeat.
  Axes axes(ArrayRef<int64_t> positions) const;
  Axes axesFrom(int64_t position) const;

  bool isConstant() const;
  /// The elements, which must follow from constants alone.
  SmallVector<int64_t> integers() const;
  SmallVector<double> reals() const;

private:
  Graph *owner = nullptr;
  Value held;
  ElementType elementType = ElementType::Undefined;
};

/// A tensor, and its index in each dimension in terms of some loops.
struct Access {
  Tensor tensor;
  SmallVector<AffineExpr> indices;
};

/// Builds a scalar from one element of each input.
using Body = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

/// Where tensors' operations go: the end of one block.
class Graph {
public:
  Graph(Block *block, Location location)
      : builder(ImplicitLocOpBuilder::atBlockEnd(location, block)) {}

  ImplicitLocOpBuilder builder;
  ConstantFolder folder;
  /// Tensors that are to be computed only for the sake of their checks.
  SmallVector<Value> assertions;
  /// Each concatenation so far, by its axis and its parts.
  std::map<std::pair<int64_t, std::vector<void *>>, Value> concatenations;

  /// The type that tensors of `type` are held in.
  Type scalarType(ElementType type);
  RankedTensorType tensorType(ElementType type, ArrayRef<int64_t> shape);
  /// The first `count` loops, for an Access.
  SmallVector<AffineExpr> loops(size_t count);

  /// Conversions between tensors and values of their stored type.
  Tensor fromStored(Value value, ElementType type);
  Value toStored(const Tensor &tensor);
  /// The tensor of `type` that is `body` of each element of `tensor`.
  Value castElements(Value tensor, Type type, Body body);

  /// `value` saturates in an integer type.
  TypedAttr scalarAttr(ElementType type, double value);
  Tensor fill(ElementType type, ArrayRef<int64_t> shape, TypedAttr value);
  Tensor scalar(ElementType type, double value);
  /// From elements of the stored type, row-major.
  Tensor constant(ElementType type, ArrayRef<int64_t> shape,
                  AsmResourceBlob bytes);
  Tensor integers(ArrayRef<int64_t> shape, ArrayRef<int64_t> values,
                  ElementType type = ElementType::I64);
  Tensor reals(ArrayRef<int64_t> shape, ArrayRef<double> values,
               ElementType type);

  /// The tensor whose element at each point of `shape` is `body` of the inputs.
  Tensor map(ElementType type, ArrayRef<int64_t> shape, ArrayRef<Access> inputs,
             Body body);
  /// Like map, with more loops of `window` extents after those of the result.
  /// `body` also gets the partial result, which starts as `start`.
  Tensor fold(const Tensor &start, ArrayRef<int64_t> window,
              ArrayRef<Access> inputs, Body body);

private:
  Value generic(Value output, ArrayRef<int64_t> window, ArrayRef<Access> inputs,
                Body body);
  Value convertFloats(Value tensor, Type type);
};

} // namespace mlir::tw
