// Shares independent pieces of work among the machine's cores.

#pragma once

#include <cstddef>
#include <functional>

namespace tilewright {

/// Calls `work` once for each number below `count`, and returns when all calls
/// have. It uses this thread alone if it cannot start others. If calls throw,
/// one of their exceptions is passed on.
void forEachInParallel(std::size_t count,
                       const std::function<void(std::size_t)> &work);

} // namespace tilewright
