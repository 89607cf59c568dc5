// Gives each kernel that has no schedule the default one for a profile.

#include "compiler/Passes.h"

#include "compiler/Schedule/Space.h"

namespace mlir::tw {

#define GEN_PASS_DEF_CHOOSESCHEDULES
#include "compiler/Passes.h.inc"

namespace {

struct ChooseSchedules : impl::ChooseSchedulesBase<ChooseSchedules> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<Profile> profile = builtInProfile(profileName);
    if (!profile) {
      getOperation().emitError("expected a built-in profile, found ")
          << profileName;
      return signalPassFailure();
    }
    for (KernelOp kernel : getOperation().getOps<KernelOp>()) {
      if (kernel.getSchedule())
        continue;
      FailureOr<Formula> formula = analyzeKernel(kernel);
      if (failed(formula))
        return signalPassFailure();
      kernel.setSchedule(
          ScheduleSpace(*formula, *profile).defaultSchedule().text());
    }
  }
};

} // namespace
} // namespace mlir::tw
