// Shapes and constants of tensors, and the one place that emits linalg.generic.

#include "compiler/Import/Builder/Tensor.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Graph/TensorOps.h"
#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Unknowns.h"
#include "runtime/Package/ElementType.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <fmt/ranges.h>

namespace mlir::tw {
namespace {

/// Of the text of an extent, in unknowns.
constexpr int64_t maxExtentLength = 2000;

SmallVector<Scalar> scalarsOf(const Tensor &given) {
  if (given.isEmpty())
    return {};
  Tensor tensor = given.graph().shapeValues.simplified(given);
  if (isOpen(tensor.value()) || tensor.size() > maxKnownElements)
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

/// linalg takes a loop's extent from any dimension that the loop alone indexes,
/// so such a dimension must be cut to that extent.
Value trimmed(const Access &access, ArrayRef<Extent> extents) {
  Shape sizes = access.tensor.shape();
  for (auto [size, index] : llvm::zip_equal(sizes, access.indices))
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      size = extents[loop.getPosition()];
  return access.tensor.graph().extractSlice(access.tensor.value(),
                                            Shape(sizes.size(), 0), sizes,
                                            Shape(sizes.size(), 1));
}

} // namespace

std::string spell(ArrayRef<Extent> shape) {
  return isFixed(shape) ? spell(fixedExtents(shape))
                        : fmt::format("[{}]", fmt::join(shape, ", "));
}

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

Extent elementsIn(ArrayRef<Extent> shape) {
  if (isFixed(shape))
    return elementCount(fixedExtents(shape));
  elementCount(llvm::map_to_vector(shape, [](const Extent &extent) {
    return extent.isFixed() ? extent.fixed() : extent.knownDivisor();
  }));
  return productOf(shape);
}

int64_t fixedExtent(const Extent &extent) {
  if (!extent.isFixed())
    refuseOpen(extent);
  return extent.fixed();
}

Integers fixedExtents(ArrayRef<Extent> extents) {
  if (!isFixed(extents))
    refuseOpen(extents);
  return llvm::map_to_vector(extents, fixedExtent);
}

Shape Tensor::shape() const { return shapeOf(held); }

int64_t Tensor::axis(int64_t position) const {
  if (position < -rank() || position >= rank())
    refuse("axis {} is out of range for the shape {}", position,
           spell(shape()));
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

bool Tensor::isConstant() const {
  return !isOpen(held) && succeeded(owner->folder.bytes(held));
}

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

bool Tensor::isKnown() const {
  return isEmpty() ||
         owner->folder.isConstant(owner->shapeValues.simplified(*this).value());
}

std::optional<Shape> Tensor::knownExtents() const {
  require(!isFloat(type()), "expected integers, found {}", spell(type()));
  if (isEmpty() || owner->folder.isConstant(held))
    return asShape(integers());
  if (isOpen(held))
    return std::nullopt;
  Shape extents;
  for (const ShapeValues::Number &entry : owner->shapeValues.entriesOf(*this)) {
    std::optional<Extent> extent = owner->shapeValues.extentOf(entry);
    if (!extent)
      return std::nullopt;
    extents.push_back(*extent);
  }
  return extents;
}

Shape Tensor::extents() const {
  if (std::optional<Shape> known = knownExtents())
    return *known;
  refuseUnknown(*this);
}

bool Graph::needEqual(const Extent &left, const Extent &right,
                      StringRef complaint) {
  return left == right || open.need({Condition::Kind::Equal, left, right,
                                     complaint.str(), node()});
}

bool Graph::needAtMost(const Extent &left, const Extent &right,
                       StringRef complaint) {
  return left.atMost(right) || open.need({Condition::Kind::AtMost, left, right,
                                          complaint.str(), node()});
}

bool Graph::needEqual(ArrayRef<Extent> left, ArrayRef<Extent> right) {
  return llvm::equal(left, right, [&](const Extent &a, const Extent &b) {
    return needEqual(a, b, "dimensions of {0} and {1} must be equal");
  });
}

Extent Graph::asExtent(const Extent &number) {
  if (number.isFixed())
    return number;
  require(needAtMost(0, number, "a dimension would be {1}"),
          "the extent {} is negative", number);
  return facts.settled(number);
}

Tensor Graph::once(std::string name, ArrayRef<Tensor> sources,
                   function_ref<Tensor()> make) {
  std::pair key(std::move(name), std::vector<void *>());
  for (const Tensor &source : sources) {
    key.first += spell(source.type());
    key.second.push_back(source.value().getAsOpaquePointer());
  }
  if (auto known = made.results.find(key); known != made.results.end())
    return known->second;
  Tensor result = make();
  return made.results[key] = result;
}

Type Graph::scalarType(ElementType type) {
  bool isShort = type == ElementType::F16 || type == ElementType::BF16;
  return toMlirType(isShort ? ElementType::F32 : type, builder.getContext());
}

RankedTensorType Graph::tensorType(ElementType type, ArrayRef<Extent> shape) {
  for (const Extent &extent : shape)
    if (facts.length(extent) > maxExtentLength)
      refuseOpen(extent);
  elementsIn(shape);
  return tw::tensorType(shape, scalarType(type));
}

SmallVector<AffineExpr> Graph::loops(size_t count) {
  return llvm::to_vector(builder.getMultiDimIdentityMap(count).getResults());
}

Value Graph::castElements(Value tensor, Type type, Body body) {
  Shape shape = shapeOf(tensor);
  Access input{Tensor(*this, tensor, ElementType::F32), loops(shape.size())};
  return generic(createEmpty(builder, builder.getLoc(), shape, type), {}, input,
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

Tensor Graph::fill(ElementType type, ArrayRef<Extent> shape, TypedAttr value) {
  Type element = tensorType(type, shape).getElementType();
  return {*this,
          createUniform(builder, builder.getLoc(), shape, element,
                        llvm::is_contained(shape, 0) ? TypedAttr() : value),
          type};
}

Tensor Graph::scalar(ElementType type, double value) {
  return fill(type, {}, scalarAttr(type, value));
}

Tensor Graph::number(ElementType type, const Extent &extent) {
  if (extent.isFixed())
    return scalar(type, double(extent.fixed()));
  return promote(shapeValues.hold({}, extent, type == ElementType::I64), type);
}

Tensor Graph::scalars(ElementType type, ArrayRef<Extent> shape,
                      ArrayRef<Scalar> values) {
  RankedTensorType held = tensorType(type, shape);
  require(elementsIn(shape) == values.size(),
          "expected {} values for the shape {}, found {}", elementsIn(shape),
          spell(shape), values.size());
  ScalarCodec codec(held.getElementType());
  std::vector<char> bytes(values.size() * storageBytes(held.getElementType()));
  for (auto [position, scalar] : llvm::enumerate(values))
    codec.store(bytes.data(), position, scalar);
  return {*this, arith::ConstantOp::create(builder, makeConstant(held, bytes)),
          type};
}

Tensor Graph::constant(ElementType type, ArrayRef<Extent> shape,
                       AsmResourceBlob bytes) {
  auto stored = tw::tensorType(shape, toMlirType(type, builder.getContext()));
  return fromStored(arith::ConstantOp::create(
                        builder, makeConstant(stored, std::move(bytes))),
                    type);
}

Tensor Graph::integers(ArrayRef<Extent> shape, ArrayRef<int64_t> values,
                       ElementType type) {
  return scalars(type, shape, llvm::map_to_vector(values, [](int64_t v) {
                   return Scalar{.integer = v};
                 }));
}

Tensor Graph::reals(ArrayRef<Extent> shape, ArrayRef<double> values,
                    ElementType type) {
  require(isFloat(type), "expected floats, found {}", spell(type));
  return scalars(type, shape, llvm::map_to_vector(values, [](double v) {
                   return Scalar{.real = v};
                 }));
}

Value Graph::extractSlice(Value tensor, ArrayRef<Extent> offsets,
                          ArrayRef<Extent> sizes, ArrayRef<Extent> strides) {
  return createSlice(builder, builder.getLoc(), tensor, offsets, sizes,
                     strides);
}

Value Graph::generic(Value output, ArrayRef<Extent> window,
                     ArrayRef<Access> inputs, Body body) {
  auto type = cast<RankedTensorType>(output.getType());
  Shape extents = shapeOf(output);
  llvm::append_range(extents, window);
  if (llvm::is_contained(extents, 0))
    return output;
  SmallVector<AffineExpr> all = loops(extents.size());
  auto mapOf = [&](ArrayRef<AffineExpr> indices) {
    return AffineMap::get(extents.size(), 0, indices, builder.getContext());
  };

  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  for (const Access &input : inputs) {
    if (input.tensor.isEmpty())
      refuse("cannot read from the empty shape {}",
             spell(input.tensor.shape()));
    operands.push_back(trimmed(input, extents));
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
        createEmpty(builder, builder.getLoc(), window, type.getElementType()));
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

Tensor Graph::map(ElementType type, ArrayRef<Extent> shape,
                  ArrayRef<Access> inputs, Body body) {
  Value output = createEmpty(builder, builder.getLoc(), shape,
                             tensorType(type, shape).getElementType());
  return {*this, generic(output, {}, inputs, body), type};
}

Tensor Graph::fold(const Tensor &start, ArrayRef<Extent> window,
                   ArrayRef<Access> inputs, Body body) {
  elementsIn(window);
  Shape steps(window);
  if (steps.empty())
    steps.push_back(1);
  return {*this, generic(start.value(), steps, inputs, body), start.type()};
}

} // namespace mlir::tw
