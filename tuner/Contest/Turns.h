// Which kernel gets the tuner's next turn. It reads no clock.

#pragma once

#include <cstddef>
#include <optional>
#include <span>

namespace tilewright::tuner {

/// Trials in a row for one kernel, as changing kernels has a cost of its own.
inline constexpr std::size_t trialsPerTurn = 4;
/// A GPU's trials are short, and the cores build those of a turn together.
inline constexpr std::size_t trialsPerGpuTurn = 8;

/// How far one kernel's contest has come.
struct Standing {
  /// What a run of the model spends in the kernel: timed, or else estimated.
  double modelSeconds = 0;
  /// Whether its standard has been timed, which is a turn of its own.
  bool hasStarted = false;
  bool isOver = false;
  std::size_t newTrials = 0;
  /// Trials since its winner last changed.
  std::size_t staleness = 0;
  double spentSeconds = 0;
};

struct Turn {
  std::size_t kernel = 0;
  /// Whether starting all the other kernels would leave less than half of the
  /// time for trials. A kernel that has started then gets its first trials
  /// before a lesser one starts.
  bool isTimeShort = false;
};

/// The kernel for which a second of tuning may save the most, unless all are
/// over. `startingSeconds` is what the starts so far have taken.
std::optional<Turn> nextTurn(std::span<const Standing> standings,
                             double startingSeconds, double secondsLeft);

} // namespace tilewright::tuner
