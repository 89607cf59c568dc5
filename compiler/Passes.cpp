// The order of the graph passes, and the dialects that the compiler uses.

#include "compiler/Passes.h"

#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw {

void buildGraphPipeline(OpPassManager &passes,
                        const std::optional<StoreHalvesOptions> &halves,
                        bool joinsInPlace) {
  passes.addNestedPass<func::FuncOp>(createFoldScales());
  passes.addNestedPass<func::FuncOp>(createNarrowToPicks());
  passes.addNestedPass<func::FuncOp>(createFoldConstants());
  passes.addNestedPass<func::FuncOp>(createPinRoundings());
  passes.addPass(createFormKernels());
  passes.addPass(createChooseLayouts());
  if (halves)
    passes.addPass(createStoreHalves(*halves));
  if (joinsInPlace) {
    passes.addPass(createJoinInPlace());
    passes.addPass(createAliasWords());
  }
  passes.addPass(createNumberChecks());
  passes.addPass(createNameExtents());
  passes.addPass(createMergeKernels());
  passes.addNestedPass<func::FuncOp>(createPlanMemory());
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, func::FuncDialect, gpu::GPUDialect,
                  linalg::LinalgDialect, math::MathDialect,
                  memref::MemRefDialect, scf::SCFDialect, spirv::SPIRVDialect,
                  ub::UBDialect, tensor::TensorDialect, vector::VectorDialect,
                  TilewrightDialect>();
}

} // namespace mlir::tw
