// The worker's side of the conversation with the tuner. This opens a driver, so
// only the tilewright-worker program may call it.

#pragma once

#include "tuner/Measure/Channel.h"

namespace tilewright::tuner {

/// Answers requests until the other end closes, and then ends the process, even
/// in the middle of a kernel that hangs.
[[noreturn]] void serve(const Channel &channel);

} // namespace tilewright::tuner
