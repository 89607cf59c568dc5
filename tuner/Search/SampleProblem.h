// A kernel's random operands and the reference's answer, as a worker takes
// them.

#pragma once

#include "compiler/Checking/KernelExamples.h"
#include "tuner/Measure/Worker.h"

namespace tilewright::tuner {

inline std::shared_ptr<Problem>
makeProblem(mlir::tw::Workspace &workspace, const format::KernelT &kernel,
            mlir::tw::Signs signs = mlir::tw::Signs::Mixed,
            const std::function<void()> &watcher = {}) {
  mlir::tw::SolvedKernel solved =
      solveKernel(workspace, kernel, signs, watcher);
  return std::make_shared<Problem>(
      Problem{.kernel = kernel,
              .operands = std::move(solved.operands),
              .outliers = solved.outliers});
}

} // namespace tilewright::tuner
