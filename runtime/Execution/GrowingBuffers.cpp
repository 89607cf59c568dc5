// A buffer grows by at least a half, so that a length which rises by one with
// each run seldom costs an allocation.

#include "runtime/Execution/GrowingBuffers.h"

#include <algorithm>
#include <utility>

namespace tilewright {

void regrow(const Device &device, std::unique_ptr<Buffer> &buffer,
            std::uint64_t &size, std::uint64_t wanted) {
  constexpr std::uint64_t mostToSpare = std::uint64_t{256} << 20;
  // The old one goes first, as the device may not hold both.
  buffer.reset();
  const std::uint64_t old = std::exchange(size, 0);
  const std::uint64_t bytes =
      std::max(wanted, std::min(old + std::min(old / 2, mostToSpare),
                                device.info().maxAllocationBytes));
  buffer = device.allocate(bytes);
  size = bytes;
}

void GrowingBuffers::reserve(const Device &device,
                             std::span<const std::uint64_t> bytes) {
  held.resize(std::max(held.size(), bytes.size()));
  sizes.resize(held.size());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (held[i] && bytes[i] <= sizes[i])
      continue;
    replacements += held[i] ? 1 : 0;
    regrow(device, held[i], sizes[i], bytes[i]);
  }
}

} // namespace tilewright
