// Conversions between MLIR's element types and the package format's.

#include "compiler/Formula/Types.h"

namespace mlir::tw {

using enum ElementType;

bool isUnsigned(ElementType type) {
  return llvm::is_contained({Bool, U8, U16, U32, U64}, type);
}

Type toMlirType(ElementType type, MLIRContext *context) {
  switch (type) {
  case F16:
    return Float16Type::get(context);
  case BF16:
    return BFloat16Type::get(context);
  case F32:
    return Float32Type::get(context);
  case F64:
    return Float64Type::get(context);
  case Bool:
    return IntegerType::get(context, 1);
  default:
    return IntegerType::get(context, 8 * tilewright::elementBytes(type));
  }
}

ElementType toElementType(Type type, bool asUnsigned) {
  for (ElementType candidate : {F16, BF16, F32, F64, Bool})
    if (toMlirType(candidate, type.getContext()) == type)
      return candidate;
  for (ElementType candidate : {I8, I16, I32, I64, U8, U16, U32, U64})
    if (isUnsigned(candidate) == asUnsigned &&
        toMlirType(candidate, type.getContext()) == type)
      return candidate;
  return Undefined;
}

} // namespace mlir::tw
