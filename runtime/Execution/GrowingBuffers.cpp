// A buffer grows by at least a half, so that a length which rises by one with
// each run seldom costs an allocation.

#include "runtime/Execution/GrowingBuffers.h"

#include <algorithm>
#include <utility>

namespace tilewright {

void GrowingBuffers::reserve(const Device &device,
                             std::span<const std::uint64_t> bytes) {
  constexpr std::uint64_t mostToSpare = std::uint64_t{256} << 20;
  held.resize(std::max(held.size(), bytes.size()));
  sizes.resize(held.size());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (held[i] && bytes[i] <= sizes[i])
      continue;
    // The old one goes first, as the device may not hold both.
    replacements += std::exchange(held[i], nullptr) ? 1 : 0;
    const std::uint64_t old = std::exchange(sizes[i], 0);
    const std::uint64_t size =
        std::max(bytes[i], std::min(old + std::min(old / 2, mostToSpare),
                                    device.info().maxAllocationBytes));
    held[i] = device.allocate(size);
    sizes[i] = size;
  }
}

} // namespace tilewright
