// How MLIR's element types match the package format's.

#pragma once

#include "dialects/Tilewright.h"
#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace mlir::tw {

namespace format = tilewright::format;
using format::ElementType;
using tilewright::Error;
using tilewright::Fault;
using tilewright::isFloat;

/// Bool counts as unsigned.
bool isUnsigned(ElementType type);

/// Integers are signless in MLIR: operations say how they are meant.
Type toMlirType(ElementType type, MLIRContext *context);
/// Undefined if the format has no such type.
ElementType toElementType(Type type, bool asUnsigned = false);

} // namespace mlir::tw
