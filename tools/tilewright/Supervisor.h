// Outlives a driver that crashes.

#pragma once

namespace tilewright::command {

/// Call before a driver is loaded, and before anything is printed to standard
/// output. The rest of the command then runs in a child process, the only one
/// in which this returns. If a driver takes that down, another starts from
/// here, and passes over the driver.
void superviseDrivers();

} // namespace tilewright::command
