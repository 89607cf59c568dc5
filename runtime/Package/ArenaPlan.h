// Gives tensors offsets in one arena, where those that never live at the same
// time may overlap. The compiler does so for fixed shapes, and the runtime for
// each set of open ones.

#pragma once

#include <cstdint>
#include <span>

namespace tilewright {

struct Tenant {
  /// A multiple of the alignment that offsets must have.
  std::uint64_t bytes = 0;
  /// The first and the last step at which it is in use.
  std::int64_t birth = 0;
  std::int64_t death = 0;
  std::uint64_t offset = 0;
};

/// Sets the offsets, and returns the arena's size. The largest tenants go
/// first, each into the lowest gap that is free for all its life. `tenants` are
/// in order of birth.
std::uint64_t planArena(std::span<Tenant> tenants);

} // namespace tilewright
