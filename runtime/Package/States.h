// The ports that a program ties to each other.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <span>
#include <tuple>

namespace tilewright {

/// The state that one of the program's ports belongs to, or null.
const format::StateT *findState(const format::ProgramT &program,
                                const format::PortT &port);
/// The same, if that is a cache.
const format::StateT *findCache(const format::ProgramT &program,
                                const format::PortT &port);

/// What a package's programs must agree on.
inline auto tieOf(const format::StateT &state) {
  return std::tuple(state.input, state.output, state.axis);
}

enum class Turn : std::uint8_t { ToDevice, FromDevice };

/// A cache of `shape`, with dimension `axis` moved outermost or moved back.
std::vector<std::byte> turnCache(std::span<const std::int64_t> shape,
                                 std::size_t axis,
                                 std::span<const std::byte> bytes, Turn turn);

} // namespace tilewright
