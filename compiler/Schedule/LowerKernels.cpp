// Lowers each kernel by the schedule that it carries.

#include "compiler/Passes.h"

#include "compiler/Kernel/Launches.h"
#include "compiler/Schedule/Schedule.h"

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
  std::string complaint;
  std::optional<Schedule> schedule =
      Schedule::parse(*kernel.getSchedule(), &complaint);
  if (Flaw flaw = schedule ? (*schedule)->findFlaw(*formula) : complaint)
    return kernel.emitOpError(*flaw);
  OpBuilder builder(kernel);
  schedule->lower(builder, kernel.getSymName(), *formula);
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

gpu::GPUModuleOp Schedule::lower(OpBuilder &builder, StringRef name,
                                 const Formula &formula) const {
  PackedFormula packed = strategy->pack(formula);
  Launches launches(builder, name, packed, strategy->group);
  strategy->emit(launches);
  return launches.finish();
}

} // namespace mlir::tw
