// Turns one gpu.func into an entry point: its arguments, memory accesses and
// GPU operations become SPIR-V's. Arithmetic and control flow are left as they
// are.

#pragma once

#include "compiler/Target/Profile.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

#include <map>

namespace mlir::tw::spv {

/// What the entry points of one module share.
struct Target {
  const Profile &profile;
  spirv::ModuleOp module;
  /// Matrices need Vulkan's memory model, in which shared accesses must say so.
  bool usesMatrices = false;
  /// Some drivers cannot link a second declaration of one.
  std::map<spirv::BuiltIn, spirv::GlobalVariableOp> builtIns;
};

/// Moves the body of `function` into the target's module.
void addEntryPoint(Target &target, gpu::GPUFuncOp function);

} // namespace mlir::tw::spv
