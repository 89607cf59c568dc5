// Chooses among a package's programs by the shapes of their inputs.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <span>

namespace tilewright {

using Programs = std::span<const std::unique_ptr<format::ProgramT>>;
/// One shape for each input, in the programs' order.
using Shapes = std::vector<std::vector<std::int64_t>>;

Shapes inputShapes(const format::ProgramT &program);

/// The number of the program that takes `shapes`. Without one, throws an Error
/// that gives the expected and the found shapes.
std::size_t findProgram(Programs programs, const Shapes &shapes);

/// Throws a usage Error if there is no program of that number.
const format::ProgramT &programAt(Programs programs, std::size_t index);

} // namespace tilewright
