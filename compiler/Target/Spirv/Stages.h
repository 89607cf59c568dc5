// The steps from the kernel IR to the SPIR-V dialect, in order. Each changes a
// function in place.

#pragma once

#include "compiler/Target/Spirv/Spirv.h"

namespace mlir::tw::spv {

/// Replaces the operations that the format lacks, or allows to be inexact, by
/// others. Throws Unsupported for one that it cannot.
void expandOperations(gpu::GPUFuncOp function, const Profile &profile);

/// For Vulkan, whose drivers may assume that no float is a NaN or infinite
/// unless the device has float controls. Makes the operations that must tell
/// them apart look at the bits.
void guardSpecialFloats(gpu::GPUFuncOp function, const Profile &profile);

/// For Vulkan, which promises only 32-bit types. Afterwards values are scalars
/// of those or f64, and buffers hold such words or vectors of them.
LogicalResult splitIntoWords(gpu::GPUFuncOp function);

struct SpirvCode {
  std::vector<uint32_t> words;
  /// What the device must have.
  std::set<std::string> features;
};

/// Returns the serialised module of all the functions.
FailureOr<SpirvCode> convertModule(ArrayRef<gpu::GPUFuncOp> functions,
                                   const Profile &profile);

/// The most bytes that one Vulkan binding is given, and the groups along x and
/// y.
int64_t windowBytes(const Profile &profile);
std::array<int64_t, 2> foldedGrid(gpu::GPUFuncOp function);

} // namespace mlir::tw::spv
