// Which cores a thread runs on.

#pragma once

#include <vector>

namespace tilewright {

/// The numbers of those that this thread may use; none if that is unknown.
std::vector<unsigned> allowedCores();

/// As many, or fewer if the process's container may not use all their time.
unsigned usableCoreCount();

/// Keeps this thread on one core, if the system allows it.
void pinThisThread(unsigned core);

} // namespace tilewright
