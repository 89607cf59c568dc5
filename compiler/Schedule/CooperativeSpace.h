// The cooperative part of a kernel's space of schedules. What it gives may be
// illegal, or too large for the device; ScheduleSpace sifts it.

#pragma once

#include "compiler/Schedule/Profile.h"
#include "compiler/Schedule/Schedule.h"

namespace mlir::tw {

/// A deep tile of a product waits for memory less often, and its teams keep a
/// compute unit busy when the tile is narrow. The estimate cannot tell when
/// that pays, so only the tuner chooses one.
enum class Depth : bool { Usual, Deep };

/// The likely shapes of each strategy that suits `formula`.
std::vector<Schedule> cooperativeSchedules(const Formula &formula,
                                           const Profile &profile, Depth depth);

/// Those that differ from `schedule`, which is cooperative, in one choice.
std::vector<Schedule> cooperativeNeighbours(const Formula &formula,
                                            const Profile &profile,
                                            const Schedule &schedule);

/// Whether the device has the local memory and the features for a legal
/// `schedule`.
bool fitsDevice(const Formula &formula, const Profile &profile,
                const Schedule &schedule);

} // namespace mlir::tw
