// Host memory for a CPU device's large buffers. Huge pages spare it most page
// faults at load, and most TLB misses while it streams through weights.

#pragma once

#include <cstddef>
#include <span>

namespace tilewright {

class HugePages {
public:
  static constexpr std::size_t pageBytes = std::size_t{2} << 20;

  /// Gives ordinary pages where the system has no huge ones, and for a last
  /// part that would not fill one.
  explicit HugePages(std::size_t bytes);
  ~HugePages();
  HugePages(const HugePages &) = delete;
  HugePages &operator=(const HugePages &) = delete;

  std::byte *data() const;

private:
  std::span<std::byte> mapping;
};

} // namespace tilewright
