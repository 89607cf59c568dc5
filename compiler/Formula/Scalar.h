// The host's version of the scalar operations, for folding constants.

#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

#include <functional>

namespace mlir::tw {

/// A float of any width, or an integer extended by its sign; true is -1.
union Scalar {
  double real;
  int64_t integer;
};

/// Takes the operands, and zeros for those that the operation lacks.
using ScalarFunction = std::function<Scalar(Scalar, Scalar, Scalar)>;

/// What `op` computes, rounded to its type. Empty if the host cannot say.
ScalarFunction hostFunction(Operation *op);

/// The bytes of one element in memory, where a boolean takes one.
size_t storageBytes(Type type);

Scalar scalarOf(TypedAttr attribute);

/// Conversions between scalars and the elements of an array of one type.
struct ScalarCodec {
  explicit ScalarCodec(Type type);

  Scalar (*load)(const char *array, int64_t position);
  void (*store)(char *array, int64_t position, Scalar value);
};

} // namespace mlir::tw
