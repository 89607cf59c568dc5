// Shapes and constants of tensors, and the one place that emits linalg.generic.

#include "compiler/Import/Builder/Tensor.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Import/Builder/Unknowns.h"
#include "runtime/Package/ElementType.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

SmallVector<Scalar> scalarsOf(const Tensor &tensor) {
  if (tensor.size() > maxKnownElements)
    refuseUnknown(tensor);
  FailureOr<ArrayRef<char>> bytes = tensor.graph().folder.bytes(
      tensor.value(), ConstantFolder::Need::Required);
  if (failed(bytes))
    refuseUnknown(tensor);
  ScalarCodec codec(getElementTypeOrSelf(tensor.value()));
  SmallVector<Scalar> scalars(tensor.size());
  for (auto [position, scalar] : llvm::enumerate(scalars))
    scalar = codec.load(bytes->data(), position);
  return scalars;
}

Tensor constantOf(Graph &graph, ElementType type, ArrayRef<int64_t> shape,
                  ArrayRef<Scalar> scalars) {
  RankedTensorType held = graph.tensorType(type, shape);
  require(held.getNumElements() == std::ssize(scalars),
          "expected {} values for the shape {}, found {}",
          held.getNumElements(), spell(shape), scalars.size());
  ScalarCodec codec(held.getElementType());
  std::vector<char> bytes(scalars.size() * storageBytes(held.getElementType()));
  for (auto [position, scalar] : llvm::enumerate(scalars))
    codec.store(bytes.data(), position, scalar);
  return {graph,
          arith::ConstantOp::create(graph.builder, makeConstant(held, bytes)),
          type};
}

/// linalg takes a loop's extent from any dimension that the loop alone indexes,
/// so such a dimension must be cut to that extent.
Value trimmed(ImplicitLocOpBuilder &builder, const Access &access,
              ArrayRef<int64_t> extents) {
  Shape sizes = access.tensor.shape();
  for (auto [size, index] : llvm::zip_equal(sizes, access.indices))
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      size = std::min(size, extents[loop.getPosition()]);
  if (sizes == access.tensor.shape())
    return access.tensor.value();
  SmallVector<OpFoldResult> zeros(sizes.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(sizes.size(), builder.getIndexAttr(1));
  return tensor::ExtractSliceOp::create(
      builder, access.tensor.value(), zeros,
      getAsIndexOpFoldResult(builder.getContext(), sizes), ones);
}

} // namespace

std::string spell(ArrayRef<int64_t> shape) {
  return tilewright::shapeText(shape);
}

std::string_view spell(ElementType type) {
  return tilewright::elementName(type);
}

int64_t elementCount(ArrayRef<int64_t> shape) {
  require(shape.size() <= maxTensorRank,
          "a tensor has {} dimensions, and the limit is {}", shape.size(),
          maxTensorRank);
  int64_t count = 1;
  for (int64_t extent : shape) {
    require(extent >= 0, "the shape {} has a negative extent", spell(shape));
    require(extent <= maxTensorElements / count,
            "the shape {} has more than the limit of {} elements", spell(shape),
            maxTensorElements);
    count *= std::max<int64_t>(extent, 1);
  }
  return llvm::is_contained(shape, 0) ? 0 : count;
}

Shape Tensor::shape() const { return Shape(shapeOf(held)); }

int64_t Tensor::axis(int64_t position) const {
  require(position >= -rank() && position < rank(),
          "axis {} is out of range for the shape {}", position, spell(shape()));
  return position < 0 ? position + rank() : position;
}

Axes Tensor::axes(ArrayRef<int64_t> positions) const {
  Axes result;
  for (int64_t position : positions) {
    require(!llvm::is_contained(result, axis(position)),
            "axis {} is named twice", position);
    result.push_back(axis(position));
  }
  llvm::sort(result);
  return result;
}

Axes Tensor::axesFrom(int64_t position) const {
  return llvm::to_vector(
      llvm::seq(position == rank() ? position : axis(position), rank()));
}

bool Tensor::isConstant() const { return succeeded(owner->folder.bytes(held)); }

SmallVector<int64_t> Tensor::integers() const {
  require(!isFloat(type()), "expected integers, found {}", spell(type()));
  unsigned bits = getElementTypeOrSelf(held).getIntOrFloatBitWidth();
  return llvm::map_to_vector(scalarsOf(*this), [&](Scalar scalar) -> int64_t {
    return isUnsigned(type()) ? scalar.integer & llvm::maxUIntN(bits)
                              : scalar.integer;
  });
}

SmallVector<double> Tensor::reals() const {
  if (!isFloat(type()))
    return llvm::to_vector_of<double>(integers());
  return llvm::map_to_vector(scalarsOf(*this),
                             [](Scalar scalar) { return scalar.real; });
}

Type Graph::scalarType(ElementType type) {
  bool isShort = type == ElementType::F16 || type == ElementType::BF16;
  return toMlirType(isShort ? ElementType::F32 : type, builder.getContext());
}

RankedTensorType Graph::tensorType(ElementType type, ArrayRef<int64_t> shape) {
  elementCount(shape);
  return RankedTensorType::get(shape, scalarType(type));
}

SmallVector<AffineExpr> Graph::loops(size_t count) {
  return llvm::to_vector(builder.getMultiDimIdentityMap(count).getResults());
}

Value Graph::castElements(Value tensor, Type type, Body body) {
  ArrayRef<int64_t> shape = shapeOf(tensor);
  Access input{Tensor(*this, tensor, ElementType::F32), loops(shape.size())};
  return generic(tensor::EmptyOp::create(builder, shape, type), {}, input,
                 body);
}

Value Graph::convertFloats(Value tensor, Type type) {
  if (getElementTypeOrSelf(tensor) == type)
    return tensor;
  return castElements(tensor, type,
                      [&](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
                        if (type.isF32())
                          return arith::ExtFOp::create(b, type, x[0]);
                        return arith::TruncFOp::create(b, type, x[0]);
                      });
}

Tensor Graph::fromStored(Value value, ElementType type) {
  return {*this, convertFloats(value, scalarType(type)), type};
}

Value Graph::toStored(const Tensor &tensor) {
  return convertFloats(tensor.value(),
                       toMlirType(tensor.type(), builder.getContext()));
}

TypedAttr Graph::scalarAttr(ElementType type, double value) {
  Type held = scalarType(type);
  if (isFloat(type))
    return builder.getFloatAttr(held, value);
  llvm::APSInt integer(held.getIntOrFloatBitWidth(), isUnsigned(type));
  bool exact = false;
  llvm::APFloat(value).convertToInteger(integer, llvm::APFloat::rmTowardZero,
                                        &exact);
  return builder.getIntegerAttr(held, integer);
}

Tensor Graph::fill(ElementType type, ArrayRef<int64_t> shape, TypedAttr value) {
  RankedTensorType held = tensorType(type, shape);
  if (held.getNumElements() == 0)
    return {*this, tensor::EmptyOp::create(builder, held, ValueRange()), type};
  return {
      *this,
      arith::ConstantOp::create(builder, SplatElementsAttr::get(held, value)),
      type};
}

Tensor Graph::scalar(ElementType type, double value) {
  return fill(type, {}, scalarAttr(type, value));
}

Tensor Graph::constant(ElementType type, ArrayRef<int64_t> shape,
                       AsmResourceBlob bytes) {
  auto stored =
      RankedTensorType::get(shape, toMlirType(type, builder.getContext()));
  return fromStored(arith::ConstantOp::create(
                        builder, makeConstant(stored, std::move(bytes))),
                    type);
}

Tensor Graph::integers(ArrayRef<int64_t> shape, ArrayRef<int64_t> values,
                       ElementType type) {
  return constantOf(*this, type, shape,
                    llvm::map_to_vector(values, [](int64_t v) {
                      return Scalar{.integer = v};
                    }));
}

Tensor Graph::reals(ArrayRef<int64_t> shape, ArrayRef<double> values,
                    ElementType type) {
  require(isFloat(type), "expected floats, found {}", spell(type));
  return constantOf(
      *this, type, shape,
      llvm::map_to_vector(values, [](double v) { return Scalar{.real = v}; }));
}

Value Graph::generic(Value output, ArrayRef<int64_t> window,
                     ArrayRef<Access> inputs, Body body) {
  auto type = cast<RankedTensorType>(output.getType());
  if (type.getNumElements() == 0 || llvm::is_contained(window, 0))
    return output;
  Shape extents(type.getShape());
  llvm::append_range(extents, window);
  SmallVector<AffineExpr> all = loops(extents.size());
  auto mapOf = [&](ArrayRef<AffineExpr> indices) {
    return AffineMap::get(extents.size(), 0, indices, builder.getContext());
  };

  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  for (const Access &input : inputs) {
    require(input.tensor.size() > 0, "cannot read from the empty shape {}",
            spell(input.tensor.shape()));
    operands.push_back(trimmed(builder, input, extents));
    maps.push_back(mapOf(input.indices));
  }
  // A window that no input spans gets its extents from an unread operand.
  ArrayRef<AffineExpr> windowLoops = ArrayRef(all).take_back(window.size());
  if (llvm::any_of(windowLoops, [&](AffineExpr loop) {
        return llvm::none_of(inputs, [&](const Access &input) {
          return llvm::is_contained(input.indices, loop);
        });
      })) {
    operands.push_back(
        tensor::EmptyOp::create(builder, window, type.getElementType()));
    maps.push_back(mapOf(windowLoops));
  }
  maps.push_back(mapOf(ArrayRef(all).take_front(type.getRank())));
  SmallVector<utils::IteratorType> iterators(type.getRank(),
                                             utils::IteratorType::parallel);
  iterators.append(window.size(), utils::IteratorType::reduction);

  // The body is built here, not in a callback, as it may throw.
  auto op = linalg::GenericOp::create(builder, type, operands, output, maps,
                                      iterators);
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&op.getRegion());
  for (Value operand : op->getOperands())
    block->addArgument(getElementTypeOrSelf(operand), builder.getLoc());
  SmallVector<Value> scalars(block->getArguments().take_front(inputs.size()));
  if (!window.empty())
    scalars.push_back(block->getArguments().back());
  linalg::YieldOp::create(builder, body(builder, scalars));
  return op.getResult(0);
}

Tensor Graph::map(ElementType type, ArrayRef<int64_t> shape,
                  ArrayRef<Access> inputs, Body body) {
  Value output =
      tensor::EmptyOp::create(builder, tensorType(type, shape), ValueRange());
  return {*this, generic(output, {}, inputs, body), type};
}

Tensor Graph::fold(const Tensor &start, ArrayRef<int64_t> window,
                   ArrayRef<Access> inputs, Body body) {
  elementCount(window);
  Shape steps(window);
  if (steps.empty())
    steps.push_back(1);
  return {*this, generic(start.value(), steps, inputs, body), start.type()};
}

} // namespace mlir::tw
