// Evaluates the lists of integers that follow from a program's or a kernel's
// symbols.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstdint>
#include <span>
#include <vector>

namespace tilewright {

using Extents = std::span<const format::Extent>;

/// The value of an extent that 64 bits cannot hold, and of all that use it.
inline constexpr std::int64_t overflowed = INT64_MIN;

/// The most that an open count of elements or groups, or a kernel's symbol, may
/// be: kernels index in 32 bits.
inline constexpr std::int64_t maxOpenCount = INT32_MAX;

inline bool isOpenCount(std::int64_t value) {
  return value >= 0 && value <= maxOpenCount;
}

/// Whether each entry names only earlier ones, and symbols below `symbols`. The
/// functions below take no other list.
bool areWellFormed(Extents extents, std::size_t symbols);

std::vector<std::int64_t> evaluate(Extents extents,
                                   std::span<const std::int64_t> symbols);

/// Evaluates just the entries `numbers`, as findNeeded gives them, again.
void reevaluate(Extents extents, std::span<const std::uint32_t> numbers,
                std::span<const std::int64_t> symbols,
                std::span<std::int64_t> values);

/// The entries `roots` and all that they depend on, in rising order.
std::vector<std::uint32_t> findNeeded(Extents extents,
                                      std::span<const std::uint32_t> roots);

/// The symbols that the entries numbered `roots` depend on, in rising order.
std::vector<std::size_t> findSymbols(Extents extents,
                                     std::span<const std::uint32_t> roots);

} // namespace tilewright
