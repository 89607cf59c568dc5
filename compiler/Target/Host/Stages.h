// The steps on either side of LLVM's code generator.

#pragma once

#include "compiler/Target/ShortFloats.h"
#include "runtime/Package/Format_generated.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::tw::host {

/// A func.func for each launch, which takes its arrays, the number of a task,
/// and a pointer to the workspace. It neither traps nor needs a compiler's
/// library.
FailureOr<OwningOpRef<ModuleOp>> makeFunctions(gpu::GPUModuleOp module,
                                               NativeHalves native,
                                               ArrayRef<std::string> sets);

/// Replaces each tw.dot, by what the instruction sets have for it.
void lowerDots(gpu::GPUFuncOp function, ArrayRef<std::string> sets);

/// Joins the sections of a position-independent ELF object. Its global symbols
/// become entries, and its undefined ones imports.
llvm::Expected<tilewright::format::HostImageT> linkImage(StringRef object);

} // namespace mlir::tw::host
