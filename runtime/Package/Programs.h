// Chooses among a package's programs by the shapes of their inputs.

#pragma once

#include "runtime/Package/ShapedProgram.h"

#include <span>

namespace tilewright {

using Programs = std::span<const std::unique_ptr<format::ProgramT>>;

/// The number of the program that takes `shapes`: a fixed one, or else the open
/// one whose typical sizes are nearest in the logarithm. Without one, throws an
/// Error that says what the nearest would need.
std::size_t findProgram(Programs programs, const Shapes &shapes);

/// Throws a usage Error if there is no program of that number.
const format::ProgramT &programAt(Programs programs, std::size_t index);

} // namespace tilewright
