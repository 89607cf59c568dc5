// What the reference and the host's code both need of LLVM.

#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::tw {

/// Takes a module of func, scf, arith, math, vector and memref, whose functions
/// then take bare pointers. Null, with a diagnostic, if that fails.
std::unique_ptr<llvm::Module>
translateToLlvm(ModuleOp module, llvm::LLVMContext &context,
                const llvm::TargetMachine &machine);

/// Hides `body` behind a function called `name`. That takes the first `arrays`
/// arguments as one array of pointers, and then the others.
llvm::Function *gatherArguments(llvm::Function &body, unsigned arrays,
                                const std::string &name);

/// A schedule has already done most of what an optimiser would.
enum class Loops : uint8_t { Plain, Scheduled };

/// No loop is unrolled, and only plain ones are vectorised.
void optimize(llvm::Module &module, llvm::TargetMachine &machine, Loops kind);

} // namespace mlir::tw
