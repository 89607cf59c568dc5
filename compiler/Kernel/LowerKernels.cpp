// Lowers each kernel by the schedule that it carries.

#include "compiler/Passes.h"

#include "compiler/Kernel/Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tw {

#define GEN_PASS_DEF_LOWERKERNELS
#include "compiler/Passes.h.inc"

namespace {

LogicalResult lower(KernelOp kernel) {
  if (!kernel.getSchedule())
    return kernel.emitOpError("expected a schedule");
  FailureOr<Formula> formula = analyzeKernel(kernel);
  if (failed(formula))
    return failure();
  Schedule schedule = Schedule::from(kernel.getScheduleAttr());
  if (std::optional<std::string> flaw = findFlaw(*formula, schedule))
    return kernel.emitOpError(*flaw);
  OpBuilder builder(kernel);
  lowerKernel(builder, kernel.getSymName(), *formula, schedule);
  return success();
}

struct LowerKernels : impl::LowerKernelsBase<LowerKernels> {
  void runOnOperation() override {
    for (KernelOp kernel : getOperation().getOps<KernelOp>())
      if (failed(lower(kernel)))
        signalPassFailure();
  }
};

} // namespace
} // namespace mlir::tw
