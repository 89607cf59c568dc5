// Which cores a thread runs on.

#pragma once

#include <vector>

namespace tilewright {

/// The numbers of those that this thread may use; none if that is unknown.
std::vector<unsigned> allowedCores();

/// Keeps this thread on one core, if the system allows it.
void pinThisThread(unsigned core);

} // namespace tilewright
