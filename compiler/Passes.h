// The compiler's passes, which Passes.td describes, and their order.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::func {
class FuncOp;
} // namespace mlir::func

namespace mlir::tw {

#define GEN_PASS_DECL
#include "compiler/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "compiler/Passes.h.inc"

/// From an imported function to kernels, launches and a memory plan. Nothing in
/// it depends on the target, so tuning records fit any package of a model.
void buildGraphPipeline(OpPassManager &passes,
                        const std::optional<StoreHalvesOptions> &halves,
                        bool joinsInPlace);

/// The dialects that any stage may hold.
void registerDialects(DialectRegistry &registry);

} // namespace mlir::tw
