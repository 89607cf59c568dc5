// Keeps one kernel of each key, so that each is built and tuned once.

#include "compiler/Passes.h"

#include "compiler/Formula/Key.h"

#include "llvm/ADT/StringMap.h"

namespace mlir::tw {

#define GEN_PASS_DEF_MERGEKERNELS
#include "compiler/Passes.h.inc"

namespace {

/// Enough hex digits that no two kernels of a model share a name.
constexpr size_t digitsInName = 12;

struct MergeKernels : impl::MergeKernelsBase<MergeKernels> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::StringMap<KernelOp> byKey;
    DenseMap<StringAttr, KernelOp> byOldName;
    for (auto kernel : llvm::make_early_inc_range(module.getOps<KernelOp>())) {
      FailureOr<Formula> formula = analyzeKernel(kernel);
      if (failed(formula))
        return signalPassFailure();
      std::string key = kernelKey(*formula);
      auto [kept, isFirst] = byKey.try_emplace(key, kernel);
      byOldName[kernel.getSymNameAttr()] = kept->second;
      if (isFirst)
        kernel.setSymName(kindName(*formula).str() + "_" +
                          key.substr(0, digitsInName));
      else
        kernel.erase();
    }
    module.walk([&](LaunchOp launch) {
      launch.setKernel(
          byOldName[launch.getKernelAttr().getAttr()].getSymName());
    });
  }
};

} // namespace
} // namespace mlir::tw
