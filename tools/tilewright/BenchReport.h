// What tilewright bench measured, apart from how it is printed.

#pragma once

#include "runtime/Execution/Model.h"

#include <optional>

namespace tilewright::command {

struct StepProfile {
  const LoadedKernel *kernel = nullptr;
  const format::StepT *step = nullptr;
  /// The median, by the device's clock.
  double seconds = 0;
  /// Of all the steps' time, from 0 to 1.
  double share = 0;
  double gigaflopsPerSecond = 0;
  /// Counting each operand once.
  double gigabytesPerSecond = 0;
};

/// Times are by the wall clock, in seconds.
struct BenchReport {
  std::shared_ptr<const Model> model;
  std::size_t program = 0;
  /// From opening the package until a session is ready.
  double load = 0;
  /// Some drivers finish compiling in it.
  double firstRun = 0;
  std::size_t runs = 0;
  double median = 0;
  double fastest = 0;
  double slowest = 0;
  std::optional<std::vector<StepProfile>> profile;
};

} // namespace tilewright::command
