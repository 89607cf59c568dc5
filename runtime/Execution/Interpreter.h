// Runs a program's stages: launches each, reads what the host must know, and
// follows its jumps.

#pragma once

#include "runtime/Execution/Workplace.h"

#include <deque>

namespace tilewright {

class Interpreter {
public:
  using Observer =
      std::function<void(std::size_t step, const Workplace::BoundPlan &)>;

  /// Both must outlive the result.
  Interpreter(Workplace &workplace, Launcher &launcher)
      : workplace(&workplace), launcher(&launcher) {}

  /// Starts the random streams anew. Without a seed they differ between
  /// sessions, unless a node has a seed of its own.
  void setSeed(std::uint64_t value) {
    seed = value;
    draws = 0;
  }

  static constexpr double pollSeconds = 0.05;
  /// While a loop runs, this is asked so often whether to cancel.
  std::function<bool()> shouldStop;

  /// The inputs must be in their slots, as the outputs then are once the queue
  /// has finished. `observe`, if any, follows each step.
  void run(Workplace::Groundwork &groundwork, ShapedProgram &shaped,
           const Observer &observe = {});

private:
  void give(const format::GivenT &given, const ShapedProgram &shaped);
  void read(const format::ReadingT &reading, FaultWords &faults,
            ShapedProgram &shaped);
  void jump(const format::JumpT &jump, ShapedProgram &shaped);
  void wait(FaultWords &faults);

  Workplace *workplace;
  Launcher *launcher;
  std::optional<std::uint64_t> seed;
  std::optional<std::uint64_t> entropy;
  std::uint64_t draws = 0;
  /// What the queue may still be copying to the device.
  std::deque<std::uint64_t> gifts;
  std::vector<std::int32_t> words;
  std::vector<std::int64_t> assigned;
};

} // namespace tilewright
