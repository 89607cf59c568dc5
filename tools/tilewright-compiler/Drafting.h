// The steps from a model to a package that compile and tune share.

#pragma once

#include "compiler/Compiler.h"
#include "tools/tilewright-compiler/Commands.h"

namespace tilewright {

/// As compileGraph. Under --precision f16 it first runs the model in f32, to
/// find the tensors that must stay so.
mlir::tw::Draft draftModel(mlir::tw::Workspace &workspace,
                           const std::string &model,
                           std::vector<mlir::tw::ImportOptions> programs,
                           const SafetyFlags &flags);

/// Adds the self-check, as the flags say. Best done once the draft has its
/// targets.
void addSelfCheck(mlir::tw::Workspace &workspace, mlir::tw::Draft &draft,
                  const std::string &model, const SafetyFlags &flags);

} // namespace tilewright
