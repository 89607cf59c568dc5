// The reference for a kernel: upstream MLIR's plain lowering of linalg to
// loops, run on the host. It shares no code with formulas or schedules, so
// tests and the tuner can judge those by it.

#pragma once

#include "dialects/Tilewright.h"

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace mlir::tw {

/// `operands` has the bytes of each input, and last room for the output; or for
/// a kernel that works in place, last the input that it updates. Open extents
/// are at their typical values. `watcher` is called often while it runs, and
/// may throw to end it.
LogicalResult runReference(KernelOp kernel,
                           std::span<std::vector<std::byte>> operands,
                           const std::function<void()> &watcher = {});

} // namespace mlir::tw
