// Checks of MLIR's types against the builder's, and look-ups of values.

#include "compiler/Import/Mlir/Scope.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tw {

std::string spell(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

ElementType elementTypeOf(Type type) {
  Type element = isa<TensorType>(type) ? getElementTypeOrSelf(type) : type;
  if (element.isIndex())
    return ElementType::I64;
  if (auto integer = dyn_cast<IntegerType>(element))
    element = IntegerType::get(type.getContext(), integer.getWidth());
  ElementType found = toElementType(element);
  auto ranked = dyn_cast<RankedTensorType>(type);
  require(found != ElementType::Undefined && !(ranked && ranked.getEncoding()),
          "the type {} is not supported; use plain tensors of f16, bf16, f32, "
          "f64, i1, i8, i16, i32, i64 or index",
          spell(type));
  return found;
}

void requireFit(ArrayRef<int64_t> shape, Type declared) {
  auto tensor = dyn_cast<TensorType>(declared);
  require(tensor
              ? !tensor.hasRank() ||
                    succeeded(verifyCompatibleShape(shape, tensor.getShape()))
              : shape.empty(),
          "expected {}, found the shape {}", spell(declared), spell(shape));
}

TypedAttr splatOf(const Tensor &tensor) {
  SplatElementsAttr splat;
  if (!matchPattern(tensor.value(), m_Constant(&splat)))
    return {};
  return splat.getSplatValue<TypedAttr>();
}

void Scope::bind(Value value, const Tensor &tensor) {
  requireFit(tensor.shape(), value.getType());
  tensors[value] = tensor;
}

Results Scope::all(ValueRange values) const {
  return llvm::map_to_vector<1>(values,
                                [&](Value value) { return (*this)[value]; });
}

SmallVector<int64_t> Scope::known(Value value) const {
  Tensor tensor = (*this)[value];
  require(tensor.isConstant(),
          "a size, an offset or a condition depends on the inputs' values; "
          "freeze the input with --const NAME=FILE.npy, or use tensor.extract "
          "or arith.select");
  return tensor.integers();
}

SmallVector<int64_t> Scope::known(ArrayRef<OpFoldResult> numbers) const {
  return llvm::map_to_vector(numbers, [&](OpFoldResult number) {
    auto value = dyn_cast<Value>(number);
    int64_t result = value
                         ? known(value).front()
                         : cast<IntegerAttr>(cast<Attribute>(number)).getInt();
    require(result >= -maxTensorElements && result <= maxTensorElements,
            "the size or offset {} is past the limit of {}", result,
            maxTensorElements);
    return result;
  });
}

} // namespace mlir::tw
