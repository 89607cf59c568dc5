// Packages of version 2 and databases of schema 2 hold each schedule as one
// flat record, with the fields of every strategy and the name of none.

#pragma once

#include "compiler/Schedule/Knob.h"

#include <map>

namespace mlir::tw {

using Settings = std::map<StringRef, Sizes>;

constexpr StringRef flatScheduleName = "#tw.schedule";

/// Leaves in `fields` the knobs of the strategy that they describe, and returns
/// its name.
StringRef migrateFlatSchedule(Settings &fields);

} // namespace mlir::tw
