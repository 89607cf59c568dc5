// The compiler's passes, in the order in which they run.

include "mlir/Pass/PassBase.td"

def FoldScales : Pass<"tw-fold-scales", "func::FuncOp"> {
  let summary = "Moves constant scales, such as batch norm's, into weights";
}

def NarrowToPicks : Pass<"tw-narrow-to-picks", "func::FuncOp"> {
  let summary = "Computes only the index that a model takes along a dimension";
  let dependentDialects = ["arith::ArithDialect", "tensor::TensorDialect",
                           "tw::TilewrightDialect"];
}

def FoldConstants : Pass<"tw-fold-constants", "func::FuncOp"> {
  let summary = "Computes the tensors that depend on constants alone";
  let dependentDialects = ["arith::ArithDialect"];
}

def PinRoundings : Pass<"tw-pin-roundings", "func::FuncOp"> {
  let summary = "Marks the arithmetic whose last bit decides a step";
}

def FormKernels : Pass<"tw-form-kernels", "ModuleOp"> {
  let summary = "Fuses operations and outlines each group as a kernel";
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect",
                           "tw::TilewrightDialect"];
}

def ChooseLayouts : Pass<"tw-choose-layouts", "ModuleOp"> {
  let summary = "Chooses the innermost dimension of each tensor between kernels";
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def StoreHalves : Pass<"tw-store-halves", "ModuleOp"> {
  let summary = "Stores weights, and tensors between kernels, as f16";
  let options = [
    ListOption<"wideLaunches", "wide-launches", "int64_t",
               "The numbers of launches whose results stay in f32">
  ];
  let dependentDialects = ["arith::ArithDialect", "linalg::LinalgDialect",
                           "tensor::TensorDialect"];
}

def JoinInPlace : Pass<"tw-join-in-place", "ModuleOp"> {
  let summary = "Has the parts of a concatenation written straight into it";
  let dependentDialects = ["tensor::TensorDialect", "tw::TilewrightDialect"];
}

def AliasWords : Pass<"tw-alias-words", "ModuleOp"> {
  let summary = "Removes each kernel that only takes bytes as words";
  let dependentDialects = ["tw::TilewrightDialect"];
}

def NumberChecks : Pass<"tw-number-checks", "ModuleOp"> {
  let summary = "Gives each check a fault word, and its launch the message";
}

def NameExtents : Pass<"tw-name-extents", "ModuleOp"> {
  let summary = "Gives each kernel symbols of its own for its open extents";
}

def MergeKernels : Pass<"tw-merge-kernels", "ModuleOp"> {
  let summary = "Keeps one kernel of each key, and names it by that key";
}

def PlanMemory : Pass<"tw-plan-memory", "func::FuncOp"> {
  let summary = "Places tensors in one arena, sharing space by liveness";
}

def ChooseSchedules : Pass<"tw-choose-schedules", "ModuleOp"> {
  let summary = "Gives each kernel that has no schedule its default one";
  let options = [
    Option<"profileName", "profile", "std::string", "\"generic-cpu\"",
           "The built-in device profile to schedule for">
  ];
}

def LowerKernels : Pass<"tw-lower-kernels", "ModuleOp"> {
  let summary = "Adds the loops that each kernel's schedule describes";
  let description = [{
    Each kernel gains a sibling `gpu.module`, whose functions are its launches.
  }];
  let dependentDialects = ["arith::ArithDialect", "gpu::GPUDialect",
                           "math::MathDialect", "memref::MemRefDialect",
                           "scf::SCFDialect", "vector::VectorDialect"];
}

def VerifyKernels : Pass<"tw-verify-kernels", "ModuleOp"> {
  let summary = "Checks that each gpu.module holds only what targets can print";
}
