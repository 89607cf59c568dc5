// Outlives a driver that crashes.

#pragma once

#include <string>

namespace tilewright::command {

/// Call before any other work. The rest of the command then runs in a child
/// process, the only one in which this returns. If a driver takes that down,
/// another starts from here, and passes over the driver.
///
/// `device` is the value of --device. The host needs no such care.
void superviseDrivers(const std::string &device);
void superviseDrivers();

} // namespace tilewright::command
