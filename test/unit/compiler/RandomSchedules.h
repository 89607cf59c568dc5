// Any schedule of a space, however poor.

#pragma once

#include "compiler/Schedule/Space.h"
#include "test/unit/compiler/RandomModels.h"

namespace tilewright::test {

/// Of the strategy of that name, or else of any that suits the kernel. Nothing
/// means that the named one does not.
std::optional<mlir::tw::Schedule>
drawSchedule(const mlir::tw::ScheduleSpace &space, Dice &dice,
             llvm::StringRef strategy = "");

/// The knob's last value, which is zero if the strategy has no such knob.
int64_t knobOf(const mlir::tw::Schedule &schedule, llvm::StringRef name);

} // namespace tilewright::test
