// Upstream's conversions to LLVM IR, and LLVM's own optimiser.

#include "compiler/Target/Llvm.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Passes/PassBuilder.h"

namespace mlir::tw {

std::unique_ptr<llvm::Module>
translateToLlvm(ModuleOp module, llvm::LLVMContext &context,
                const llvm::TargetMachine &machine) {
  registerBuiltinDialectTranslation(*module.getContext());
  registerLLVMDialectTranslation(*module.getContext());
  PassManager passes(module.getContext());
  // These are upstream's own passes, and verifying after each takes as long as
  // they do.
  passes.enableVerifier(false);
  passes.addPass(createConvertVectorToLLVMPass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createFinalizeMemRefToLLVMConversionPass());
  passes.addPass(createConvertFuncToLLVMPass({.useBarePtrCallConv = true}));
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createUBToLLVMConversionPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
  if (failed(passes.run(module)))
    return nullptr;
  std::unique_ptr<llvm::Module> result =
      translateModuleToLLVMIR(module, context);
  if (result) {
    result->setDataLayout(machine.createDataLayout());
    result->setTargetTriple(machine.getTargetTriple());
  }
  return result;
}

llvm::Function *gatherArguments(llvm::Function &body, unsigned arrays,
                                const std::string &name) {
  body.setLinkage(llvm::Function::InternalLinkage);
  body.setName(body.getName() + ".body");
  llvm::IRBuilder<> builder(body.getContext());
  SmallVector<llvm::Type *> types{builder.getPtrTy()};
  llvm::append_range(types,
                     body.getFunctionType()->params().drop_front(arrays));
  llvm::Function *entry = llvm::Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), types, false),
      llvm::Function::ExternalLinkage, name, body.getParent());
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(body.getContext(), "", entry));
  SmallVector<llvm::Value *> arguments;
  for (unsigned position = 0; position < arrays; ++position)
    arguments.push_back(builder.CreateLoad(
        builder.getPtrTy(),
        builder.CreateConstGEP1_32(builder.getPtrTy(), entry->getArg(0),
                                   position)));
  for (llvm::Argument &other : llvm::drop_begin(entry->args()))
    arguments.push_back(&other);
  builder.CreateCall(&body, arguments);
  builder.CreateRetVoid();
  return entry;
}

void optimize(llvm::Module &module, llvm::TargetMachine &machine, Loops kind) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;
  tuning.LoopVectorization = tuning.LoopInterleaving = true;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  if (kind == Loops::Plain)
    passes = builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2);
  else
    llvm::cantFail(builder.parsePassPipeline(
        passes, "always-inline,function(sroa,early-cse<memssa>,simplifycfg,"
                "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
                "loop(indvars),instcombine<no-verify-fixpoint>,simplifycfg)"));
  passes.run(module, modules);
}

} // namespace mlir::tw
