// Runs a package that is still being made on this machine's host. That has no
// driver, so a process that links LLVM may use it.

#pragma once

#include "compiler/Package/Draft.h"
#include "compiler/Target/Profile.h"
#include "runtime/Execution/SelfCheck.h"

#include <map>

namespace mlir::tw {

using tilewright::Arrays;
/// The bytes of each input, for some of the programs, by their numbers.
using GivenInputs = std::map<size_t, Arrays>;
using StepObserver =
    std::function<void(size_t step, const tilewright::Session::Fetch &)>;

class Rehearsal {
public:
  /// Runs the best host code, or that of `profile`: the draft's own, if it has
  /// it. Errors name `model`.
  Rehearsal(Workspace &workspace, const Draft &draft, std::string model,
            const std::optional<Profile> &profile = {});

  /// An example with no outputs yet: the given inputs, or else made-up ones on
  /// which the program passes its checks and gives no NaN. Throws an Error if
  /// none do.
  format::ExampleT chooseInputs(size_t program, const GivenInputs &given) const;

  void trace(size_t program, const format::ExampleT &example,
             const StepObserver &observe) const;
  /// How the answer departs from the example's, or nothing.
  std::string findFault(size_t program, const format::ExampleT &example) const;

  /// The outputs for the inputs of `example`.
  Arrays run(size_t program, const format::ExampleT &example) const;

private:
  std::string findObjection(size_t program,
                            const format::ExampleT &example) const;

  std::string name;
  /// What a negative float becomes is then up to the device.
  bool castsToUnsigned;
  std::shared_ptr<const tilewright::Model> model;
};

/// For each program of an f32 draft, the steps whose results come near the
/// limit of f16 on the self-check's inputs.
std::vector<SmallVector<int64_t>> findWideSteps(Workspace &workspace,
                                                const Draft &draft,
                                                const std::string &model,
                                                const GivenInputs &given);

} // namespace mlir::tw
