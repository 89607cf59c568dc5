// A package's unscheduled kernels, from which variants are generated whether or
// not the model is at hand.

#pragma once

#include "compiler/Schedule/Schedule.h"
#include "compiler/Workspace.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tw {

/// Raise this whenever the code generated for some schedule changes. The
/// runtime then passes over older code in databases, and the tuner measures
/// afresh.
constexpr uint32_t generatorVersion = 9;

format::KernelT describeKernel(Workspace &workspace, KernelOp kernel);

class KernelSource {
public:
  /// Throws an Error if this compiler reads another kernel in the description
  /// than the one that its key names.
  KernelSource(Workspace &workspace, const format::KernelT &description);

  const std::string &key() const { return description.key; }
  KernelOp op() const;
  const Formula &formula() const { return analysis; }

  /// `schedule` must lie in the space for `profile`, whose format the code
  /// takes. With a `dumpFolder`, the IR and the code are dumped there.
  format::VariantT generate(const Schedule &schedule, const Profile &profile,
                            const std::filesystem::path &dumpFolder = {}) const;

  /// What can be learnt of a schedule's code far sooner than it is generated.
  struct Outline {
    size_t operations = 0;
    /// Schedules of one source that give the same code have the same.
    size_t hash = 0;
  };
  Outline outline(const Schedule &schedule) const;

private:
  Workspace &workspace;
  const format::KernelT &description;
  OwningOpRef<ModuleOp> module;
  Formula analysis;
};

/// Whether it multiplies words' bytes.
inline bool hasDots(const format::KernelT &kernel) {
  return StringRef(kernel.source).contains(DotOp::getOperationName());
}

} // namespace mlir::tw
