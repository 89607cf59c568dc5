// Ties a model's outputs to the inputs of its next run.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Notes on `function` each state that `patterns` name; see ImportOptions.
/// `inputs` are its arguments, and `results` what it is about to return for
/// `outputs`. Where an output only adds to its input, it is made a cache: both
/// then lie in one place, and `results` changes.
void tieStates(func::FuncOp function,
               ArrayRef<std::pair<std::string, std::string>> patterns,
               ArrayRef<NamedTensor> inputs, ArrayRef<NamedTensor> outputs,
               MutableArrayRef<Value> results);

} // namespace mlir::tw
