// Which steps touch each of a program's inputs and outputs, so that they can be
// pointed at the caller's memory in place of the arena.

#pragma once

#include "runtime/Execution/Plan.h"

namespace tilewright {

struct OperandUse {
  std::size_t step = 0;
  std::size_t operand = 0;
};

/// For each input, and then each output. A port that must stay in the arena, as
/// another shares its place, has none.
std::vector<std::vector<OperandUse>>
findPortUses(const ShapedProgram &shaped, const Plan &plan,
             std::span<const LoadedKernel> kernels);

} // namespace tilewright
