// The last step of a product whose sums have gone to local memory: the whole
// group reads them back, and adds up the parts that a team's members left.

#pragma once

#include "compiler/Kernel/CodeBuilder.h"
#include "compiler/Schedule/Schedule.h"

namespace mlir::tw {

/// `shared` holds `count` sums of each member in turn. Gives `use` the number
/// and the total of each vector of `width` that falls to work-item `item`.
void forEachTeamSum(CodeBuilder &code, const Schedule &schedule,
                    const Index &item, Value shared, int64_t count,
                    int64_t width,
                    function_ref<void(const Index &, Value)> use);

} // namespace mlir::tw
