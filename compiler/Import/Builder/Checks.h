// Values that have no right result. Constants are refused now, inputs before a
// run starts, and computed values by a fault that their kernel raises.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// The scalar `value`. Where `fails` holds, the run ends with the `complaint`.
Value emitCheck(ImplicitLocOpBuilder &builder, Value value, Value fails,
                StringRef complaint);

/// Integers that must lie from `lowest` to `highest`.
Tensor checkedWithin(const Tensor &x, const Extent &lowest,
                     const Extent &highest, StringRef what = "indices");
/// Indices into a dimension of `extent`, which may count from its end.
inline Tensor checkedIndices(const Tensor &indices, const Extent &extent) {
  return checkedWithin(indices, extent * -1, extent - 1);
}
/// The same for one i64, which may not count from the end.
Value emitIndexCheck(ImplicitLocOpBuilder &builder, Value index,
                     const Extent &extent);

/// An integer divisor must not be zero. Floats pass as they are.
Tensor checkedDivisor(const Tensor &y);
Value emitDivisorCheck(ImplicitLocOpBuilder &builder, Value y);

} // namespace mlir::tw
