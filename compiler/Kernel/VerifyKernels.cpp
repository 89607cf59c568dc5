// The rules of the kernel IR. Printers rely on them, and so stay small.

#include "compiler/Passes.h"

#include "compiler/Formula/Types.h"
#include "compiler/Kernel/CodeBuilder.h"
#include "compiler/Kernel/Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw {

#define GEN_PASS_DEF_VERIFYKERNELS
#include "compiler/Passes.h.inc"

namespace {

bool isLegalScalar(Type type) {
  return type.isIndex() || toElementType(type) != ElementType::Undefined;
}

bool isLegalValue(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return isLegalScalar(type) || isa<gpu::MMAMatrixType>(type);
  return vector.getRank() == 1 && !vector.isScalable() &&
         vector.getNumElements() > 1 &&
         isLegalVectorWidth(vector.getNumElements()) &&
         isLegalScalar(vector.getElementType());
}

bool isFlatBuffer(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && buffer.getRank() == 1 && buffer.hasStaticShape() &&
         buffer.getLayout().isIdentity() &&
         isLegalScalar(buffer.getElementType());
}

bool isLegalOperation(Operation *op) {
  return isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
         isa<DotOp, scf::ForOp, scf::IfOp, scf::YieldOp, memref::AllocaOp,
             memref::LoadOp, memref::StoreOp, memref::PrefetchOp,
             vector::LoadOp, vector::StoreOp, vector::BroadcastOp,
             vector::ExtractOp, vector::FromElementsOp, gpu::GlobalIdOp,
             gpu::ReturnOp>(op) ||
         isa<gpu::BlockIdOp, gpu::ThreadIdOp, gpu::BarrierOp, gpu::SubgroupIdOp,
             gpu::NumSubgroupsOp, gpu::LaneIdOp, gpu::SubgroupReduceOp,
             gpu::SubgroupMmaConstantMatrixOp, gpu::SubgroupMmaLoadMatrixOp,
             gpu::SubgroupMmaComputeOp, gpu::SubgroupMmaStoreMatrixOp>(op) ||
         (isa<memref::AllocOp>(op) && isShared(op->getResult(0))) ||
         (isa<vector::ReductionOp>(op) &&
          op->getResult(0).getType().isInteger(1) &&
          cast<vector::ReductionOp>(op).getKind() == vector::CombiningKind::OR);
}

LogicalResult verifyOperation(Operation *op) {
  if (!isLegalOperation(op))
    return op->emitOpError("is not part of the kernel IR");
  for (Type type : op->getResultTypes())
    if (!isLegalValue(type) && !isFlatBuffer(type))
      return op->emitOpError(
                 "expected a scalar or a vector of 2, 4, 8 or 16, found ")
             << type;
  if (isa<vector::LoadOp, vector::StoreOp>(op) && !op->hasAttr("alignment"))
    return op->emitOpError("expected a stated alignment");
  return success();
}

LogicalResult verifyFunction(gpu::GPUFuncOp function) {
  if (!function.getKnownGridSize() || !function.getKnownBlockSize())
    return function.emitOpError("expected known grid and block sizes");
  for (Type type : function.getArgumentTypes())
    if (!isFlatBuffer(type))
      return function.emitOpError(
                 "expected flat buffers of static size, found ")
             << type;
  return failure(
      function.getBody()
          .walk([](Operation *op) { return WalkResult(verifyOperation(op)); })
          .wasInterrupted());
}

struct VerifyKernels : impl::VerifyKernelsBase<VerifyKernels> {
  void runOnOperation() override {
    for (auto module : getOperation().getOps<gpu::GPUModuleOp>())
      if (failed(verifyKernelIr(module)))
        signalPassFailure();
  }
};

} // namespace

LogicalResult verifyKernelIr(gpu::GPUModuleOp module) {
  for (auto function : module.getOps<gpu::GPUFuncOp>())
    if (failed(verifyFunction(function)))
      return failure();
  return success();
}

} // namespace mlir::tw
