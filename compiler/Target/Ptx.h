// The kernel IR's matrix operations and dot products as inline PTX, for OpenCL
// C on NVIDIA's GPUs. A work-item's part of any matrix is a vector of eight
// words.

#pragma once

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

#include <string>

namespace mlir::tw::opencl {

/// The statement for a load, a product or a store of 16x16 matrices. `name`
/// spells its operands, and its result, which must have been declared.
std::string ptxStatement(Operation *op, function_ref<std::string(Value)> name);

/// The statement for a tw.dot of so many `lanes`, into the variable `result`.
std::string ptxDot(StringRef result, StringRef left, StringRef right,
                   int64_t lanes);

} // namespace mlir::tw::opencl
