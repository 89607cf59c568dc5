// Random operands for a kernel, and the reference's answer to them.

#pragma once

#include "compiler/Package/KernelSource.h"

namespace mlir::tw {

enum class Signs : uint8_t { Mixed, Positive };

struct SolvedKernel {
  /// One for each input and constant. They follow from the kernel's key.
  std::vector<format::DrawT> draws;
  /// The bytes of each operand. The output's are the reference's result.
  std::vector<std::vector<std::byte>> operands;
  /// How many elements may be far off, because a rounding error can carry a
  /// value over a step, as in quantising.
  uint64_t outliers = 0;
};

/// `watcher` is as runReference's, but only for a kernel that takes long.
SolvedKernel solveKernel(Workspace &workspace, const format::KernelT &kernel,
                         Signs signs,
                         const std::function<void()> &watcher = {});

/// For a kernel that would keep the reference busy for seconds: the same draws,
/// and a sample of the answer from its formula. Nothing for any other, or if
/// that too would be slow.
std::optional<format::ExampleT> sampleKernel(const KernelSource &source,
                                             const format::KernelT &kernel,
                                             Signs signs);

/// Whether a tiny change in a float can change the result by much.
bool hasSteps(const Formula &formula);

/// Lets the package's candidates be checked where there is no compiler.
void addKernelExamples(Workspace &workspace, format::PackageT &table);

} // namespace mlir::tw
