// A cache's positions are outermost on the device, so that it grows and shrinks
// at its end alone.

#include "runtime/Package/States.h"

#include <algorithm>
#include <numeric>

namespace tilewright {

const format::StateT *findState(const format::ProgramT &program,
                                const format::PortT &port) {
  for (const auto &state : program.states)
    if (program.inputs[state->input].get() == &port ||
        program.outputs[state->output].get() == &port)
      return state.get();
  return nullptr;
}

const format::StateT *findCache(const format::ProgramT &program,
                                const format::PortT &port) {
  const format::StateT *state = findState(program, port);
  return state != nullptr && state->axis >= 0 ? state : nullptr;
}

std::vector<std::byte> turnCache(std::span<const std::int64_t> shape,
                                 std::size_t axis,
                                 std::span<const std::byte> bytes, Turn turn) {
  std::vector<std::byte> turned(bytes.size());
  if (bytes.empty())
    return turned;
  const auto outer = shape.first(axis);
  std::size_t rows = std::accumulate(outer.begin(), outer.end(), std::size_t{1},
                                     std::multiplies());
  std::size_t columns = shape[axis];
  if (turn == Turn::FromDevice)
    std::swap(rows, columns);
  const std::size_t run = bytes.size() / rows / columns;
  for (std::size_t row = 0; row < rows; ++row)
    for (std::size_t column = 0; column < columns; ++column)
      std::copy_n(&bytes[((row * columns) + column) * run], run,
                  &turned[((column * rows) + row) * run]);
  return turned;
}

} // namespace tilewright
