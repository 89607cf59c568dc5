// Runs generated code that may take minutes, and that has no way to stop.

#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace mlir::tw {

/// Has a copy of this process `compute` into zeroed memory, which then becomes
/// `result`. Meanwhile it calls `watcher`, whose exception ends the copy and is
/// passed on. False if the copy died. If none can be made, this process
/// computes.
bool computeInterruptibly(std::span<std::byte> result,
                          const std::function<void(std::byte *)> &compute,
                          const std::function<void()> &watcher);

} // namespace mlir::tw
