// Inputs for a kernel, and the reference's answer to them.

#pragma once

#include "compiler/Package/KernelSource.h"
#include "tuner/Measure/Worker.h"

namespace tilewright::tuner {

enum class Signs : std::uint8_t { Mixed, Positive };

/// Every operand is random, weights too, and follows from the kernel's key.
std::shared_ptr<Problem> makeProblem(mlir::tw::Workspace &workspace,
                                     const format::KernelT &kernel,
                                     Signs signs = Signs::Mixed);

} // namespace tilewright::tuner
