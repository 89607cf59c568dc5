// The work for a tenant grows with the number that live at the same time as it,
// and only with the logarithm of the rest.

#include "runtime/Package/ArenaPlan.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

namespace tilewright {
namespace {

/// The bytes from one offset up to another.
using Range = std::pair<std::uint64_t, std::uint64_t>;

/// The tenants that have an offset: a binary tree over the order of birth, in
/// which each node holds the latest death below it.
class Placed {
public:
  explicit Placed(std::span<const Tenant> tenants)
      : tenants(tenants), leaves(std::bit_ceil(tenants.size())),
        latestDeath(2 * leaves, INT64_MIN) {}

  void add(std::size_t number) {
    const std::int64_t death = tenants[number].death;
    for (std::size_t node = leaves + number;
         node > 0 && latestDeath[node] < death; node /= 2)
      latestDeath[node] = death;
  }

  /// Adds the range of each that lives at the same time as `tenant`.
  void findNeighbours(const Tenant &tenant, std::vector<Range> &found) const {
    visit(1, leaves, tenant, found);
  }

private:
  /// `width` leaves lie below `node`.
  void visit(std::size_t node, std::size_t width, const Tenant &tenant,
             std::vector<Range> &found) const {
    if (latestDeath[node] < tenant.birth)
      return;
    const Tenant &eldest = tenants[(node * width) - leaves];
    if (eldest.birth > tenant.death)
      return;
    if (width == 1) {
      found.emplace_back(eldest.offset, eldest.offset + eldest.bytes);
      return;
    }
    visit(2 * node, width / 2, tenant, found);
    visit((2 * node) + 1, width / 2, tenant, found);
  }

  std::span<const Tenant> tenants;
  std::size_t leaves;
  std::vector<std::int64_t> latestDeath;
};

std::uint64_t findLowestGap(std::span<Range> taken, std::uint64_t bytes) {
  std::ranges::sort(taken, {}, &Range::first);
  std::uint64_t offset = 0;
  for (const auto &[start, end] : taken) {
    if (offset + bytes <= start)
      break;
    offset = std::max(offset, end);
  }
  return offset;
}

} // namespace

std::uint64_t planArena(std::span<Tenant> tenants) {
  std::vector<std::size_t> order(tenants.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return std::pair(tenants[b].bytes, a) < std::pair(tenants[a].bytes, b);
  });
  Placed placed(tenants);
  std::vector<Range> taken;
  std::uint64_t size = 0;
  for (const std::size_t number : order) {
    Tenant &tenant = tenants[number];
    taken.clear();
    placed.findNeighbours(tenant, taken);
    tenant.offset = findLowestGap(taken, tenant.bytes);
    placed.add(number);
    size = std::max(size, tenant.offset + tenant.bytes);
  }
  return size;
}

} // namespace tilewright
