// Checks of MLIR's types against the builder's, and look-ups of values.

#include "compiler/Import/Mlir/Scope.h"

#include "compiler/Import/Builder/Unknowns.h"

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

void requireFit(Graph &graph, ArrayRef<Extent> shape, Type declared) {
  auto tensor = dyn_cast<TensorType>(declared);
  auto fits = [&](const Extent &extent, int64_t stated) {
    return ShapedType::isDynamic(stated) ||
           graph.needEqual(extent, stated,
                           "its type has a dimension of {1}, not {0}");
  };
  require(tensor
              ? !tensor.hasRank() || llvm::equal(shape, tensor.getShape(), fits)
              : shape.empty(),
          "expected {}, found the shape {}", spell(declared), spell(shape));
}

TypedAttr splatOf(const Tensor &tensor) { return splatValueOf(tensor.value()); }

void Scope::bind(Value value, const Tensor &tensor) {
  requireFit(graph, tensor.shape(), value.getType());
  tensors[value] = graph.shapeValues.simplified(tensor);
}

Results Scope::all(ValueRange values) const {
  return llvm::map_to_vector<1>(values,
                                [&](Value value) { return (*this)[value]; });
}

Shape Scope::known(Value value) const {
  Tensor tensor = (*this)[value];
  require(tensor.isConstant() || !dependsOnInputs(tensor),
          "a size, an offset or a condition depends on the inputs' values; "
          "freeze the input with --const NAME=FILE.npy, or use tensor.extract "
          "or arith.select");
  return tensor.extents();
}

Shape Scope::known(ArrayRef<OpFoldResult> numbers) const {
  return llvm::map_to_vector<6>(numbers, [&](OpFoldResult number) {
    auto value = dyn_cast<Value>(number);
    Extent result = value ? known(value).front()
                          : cast<IntegerAttr>(cast<Attribute>(number)).getInt();
    require(result.constant() >= -maxTensorElements &&
                result.constant() <= maxTensorElements,
            "the size or offset {} is past the limit of {}", result,
            maxTensorElements);
    return result;
  });
}

Shape Scope::shape(ArrayRef<OpFoldResult> numbers) const {
  Shape extents = known(numbers);
  for (Extent &extent : extents)
    extent = graph.asExtent(extent);
  return extents;
}

} // namespace mlir::tw
