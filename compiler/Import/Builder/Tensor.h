// The tensor builder: values with NumPy's broadcasting whose operations emit
// linalg. Arithmetic.h, Views.h and Reductions.h hold those operations. A
// misuse throws an Error, to which the importer adds the node's name.

#pragma once

#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Types.h"
#include "compiler/Import/Builder/OpenDimensions.h"
#include "compiler/Import/Builder/ShapeValues.h"

#include "mlir/IR/Builders.h"

#include <fmt/format.h>
#include <map>

template <>
struct fmt::formatter<mlir::tw::Extent> : formatter<std::string> {
  auto format(const mlir::tw::Extent &extent, format_context &context) const {
    return formatter<std::string>::format(extent.text(/*byName=*/true),
                                          context);
  }
};

namespace mlir::tw {

using Integers = SmallVector<int64_t>;
/// Positions of dimensions, counted from zero.
using Axes = SmallVector<int64_t>;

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

/// Thrown for what is beyond the compiler, though the model may be sound. In a
/// branch, any other Error is left for a run that takes it.
class Limitation : public Error {
public:
  explicit Limitation(const std::string &message)
      : Error(Fault::Input, message) {}
};

/// 1x3x224x224, or "scalar".
std::string spell(ArrayRef<Extent> shape);
std::string spell(ArrayRef<int64_t> shape);
std::string_view spell(ElementType type);

/// Refuses a negative extent, and a shape past the limits above.
int64_t elementCount(ArrayRef<int64_t> shape);
/// The same for a shape that may be open, whose limit a run checks.
Extent elementsIn(ArrayRef<Extent> shape);

inline Shape asShape(ArrayRef<int64_t> extents) {
  return {extents.begin(), extents.end()};
}
/// These refuse an open extent, and name the flags that fix it.
int64_t fixedExtent(const Extent &extent);
Integers fixedExtents(ArrayRef<Extent> extents);

class Graph;

/// A value of fixed rank. F16 and BF16 tensors are held and computed as f32,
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
  Extent elements() const { return elementsIn(shape()); }
  /// Whether it is in every run.
  bool isEmpty() const { return llvm::is_contained(shape(), 0); }
  /// Like `dim`, this is for operators that cannot take an open extent.
  int64_t size() const { return fixedExtent(elements()); }

  /// These take a position that counts from the end when it is negative.
  int64_t axis(int64_t position) const;
  Extent extent(int64_t position) const { return shape()[axis(position)]; }
  int64_t dim(int64_t position) const { return fixedExtent(extent(position)); }
  /// Sorted. Refuses a repeat.
  Axes axes(ArrayRef<int64_t> positions) const;
  Axes axesFrom(int64_t position) const;

  bool isConstant() const;
  /// The elements, which must follow from constants alone.
  SmallVector<int64_t> integers() const;
  SmallVector<double> reals() const;
  /// Whether they do, or there are none.
  bool isKnown() const;
  /// The same, where they may also follow from extents.
  Shape extents() const;
  std::optional<Shape> knownExtents() const;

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
  Graph(Block *block, Location location, OpenDimensions &open)
      : builder(ImplicitLocOpBuilder::atBlockEnd(location, block)), open(open),
        facts(open.facts), shapeValues(*this) {}

  ImplicitLocOpBuilder builder;
  OpenDimensions &open;
  Facts &facts;
  ShapeValues shapeValues;
  ConstantFolder folder;
  /// Tensors that are to be computed only for the sake of their checks.
  SmallVector<Value> assertions;
  /// Floats that are (codes - zero) * scale + bias. The zero point and the bias
  /// may be absent.
  struct Scaled {
    Tensor codes;
    Tensor scale;
    Tensor zero;
    Tensor bias;
  };
  /// A tensor that is `past` with `count` new positions along `axis`.
  struct Appending {
    Tensor past;
    int64_t axis = 0;
    Extent count;
    /// Builds the targets and the updates of a scatter that would make it.
    std::function<std::array<Tensor, 2>()> rows;
  };
  /// What need not be built again.
  struct Made {
    /// By their axis and their parts.
    std::map<std::pair<int64_t, std::vector<void *>>, Value> concatenations;
    /// The positions that each mask picks.
    DenseMap<Value, Value> selections;
    /// By their place in the model's file.
    DenseMap<const void *, Tensor> weights;
    /// The large matrices among them.
    SmallVector<Tensor> matrices;
    /// See `once`.
    std::map<std::pair<std::string, std::vector<void *>>, Tensor> results;
    /// What some tensors were made of, which a later node may use instead.
    DenseMap<Value, Scaled> scaled;
    DenseMap<Value, Appending> appendings;
  } made;
  /// Operations that were taken back. The folder may still know their values.
  Block abandoned;

  /// The name of the node that is being imported.
  StringAttr node() const { return cast<NameLoc>(builder.getLoc()).getName(); }
  /// These say whether the relation can hold. Where that depends on the run,
  /// they make it a condition, whose `complaint` has {0} and {1} for the
  /// values.
  bool needEqual(const Extent &left, const Extent &right, StringRef complaint);
  bool needAtMost(const Extent &left, const Extent &right, StringRef complaint);
  bool needEqual(ArrayRef<Extent> left, ArrayRef<Extent> right);
  /// A number that must not be negative, in the form for a shape.
  Extent asExtent(const Extent &number);

  /// The result of `make`, or of an earlier call that gave the same name for
  /// the same `sources`.
  Tensor once(std::string name, ArrayRef<Tensor> sources,
              function_ref<Tensor()> make);

  /// The type that tensors of `type` are held in.
  Type scalarType(ElementType type);
  RankedTensorType tensorType(ElementType type, ArrayRef<Extent> shape);
  /// The first `count` loops, for an Access.
  SmallVector<AffineExpr> loops(size_t count);

  /// Conversions between tensors and values of their stored type.
  Tensor fromStored(Value value, ElementType type);
  Value toStored(const Tensor &tensor);
  /// The tensor of `type` that is `body` of each element of `tensor`.
  Value castElements(Value tensor, Type type, Body body);

  /// `value` saturates in an integer type.
  TypedAttr scalarAttr(ElementType type, double value);
  Tensor fill(ElementType type, ArrayRef<Extent> shape, TypedAttr value);
  Tensor scalar(ElementType type, double value);
  /// A scalar that holds the value of `extent`.
  Tensor number(ElementType type, const Extent &extent);
  Tensor scalars(ElementType type, ArrayRef<Extent> shape,
                 ArrayRef<Scalar> values);
  /// From elements of the stored type, row-major.
  Tensor constant(ElementType type, ArrayRef<Extent> shape,
                  AsmResourceBlob bytes);
  Tensor integers(ArrayRef<Extent> shape, ArrayRef<int64_t> values,
                  ElementType type = ElementType::I64);
  Tensor reals(ArrayRef<Extent> shape, ArrayRef<double> values,
               ElementType type);

  /// A tensor.extract_slice, which the caller must keep within bounds.
  Value extractSlice(Value tensor, ArrayRef<Extent> offsets,
                     ArrayRef<Extent> sizes, ArrayRef<Extent> strides);

  /// The tensor whose element at each point of `shape` is `body` of the inputs.
  Tensor map(ElementType type, ArrayRef<Extent> shape, ArrayRef<Access> inputs,
             Body body);
  /// Like map, with more loops of `window` extents after those of the result.
  /// `body` also gets the partial result, which starts as `start`.
  Tensor fold(const Tensor &start, ArrayRef<Extent> window,
              ArrayRef<Access> inputs, Body body);

private:
  Value generic(Value output, ArrayRef<Extent> window, ArrayRef<Access> inputs,
                Body body);
  Value convertFloats(Value tensor, Type type);
};

} // namespace mlir::tw
