// What tilewright bench measured, apart from how it is printed.

#pragma once

#include "runtime/Execution/Launcher.h"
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

struct TimedRun {
  /// By the wall clock, from the first timed run.
  double start = 0;
  double seconds = 0;
  /// By the device's.
  std::vector<StepWork> steps;
};

/// The package that the timed one took turns with.
struct Rivalry {
  std::string package;
  /// The median of a run.
  double seconds = 0;
  std::size_t rounds = 0;
  /// Its time over the timed one's, within a round: the median and quartiles.
  double speedUp = 0;
  double lowSpeedUp = 0;
  double highSpeedUp = 0;
};

/// Times are by the wall clock, in seconds.
struct BenchReport {
  std::shared_ptr<const Model> model;
  std::size_t program = 0;
  Shapes shapes;
  /// From opening the package until a session is ready.
  double load = 0;
  /// Some drivers finish compiling in it.
  double firstRun = 0;
  std::size_t runs = 0;
  double median = 0;
  double fastest = 0;
  double slowest = 0;
  std::optional<Rivalry> against;
  std::optional<std::vector<StepProfile>> profile;
  /// The runs that a profile or a trace is made of.
  std::vector<TimedRun> timedRuns;
};

} // namespace tilewright::command
