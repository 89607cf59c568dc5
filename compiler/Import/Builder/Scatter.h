// Writing at positions that are data.

#pragma once

#include "compiler/Import/Builder/Arithmetic.h"

namespace mlir::tw {

/// `indices` into a dimension of `extent` as I32 positions, where a negative
/// one counts from the end. They are checked.
Tensor positionsIn(const Extent &extent, const Tensor &indices);

/// `x` with `updates` put at `targets` along `axis`. The updates differ from
/// `x` only in that axis, and the I32 targets broadcast to them along the
/// others. A target of -1 drops its update. Without a combiner the last update
/// wins.
Tensor scatter(const Tensor &x, const Tensor &targets, const Tensor &updates,
               int64_t axis, std::optional<Combiner> combiner = {});

/// The same, always at the cost of the updates alone, as a loop needs.
Tensor scatterInPlace(const Tensor &x, const Tensor &targets,
                      const Tensor &updates, int64_t axis,
                      std::optional<Combiner> combiner = {});

} // namespace mlir::tw
