// Bytes that start where a device can use them without a copy.

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace tilewright {

class AlignedBytes {
public:
  AlignedBytes(std::size_t size, std::size_t alignment)
      : storage(size + alignment) {
    void *start = storage.data();
    std::size_t room = storage.size();
    view = {static_cast<std::byte *>(std::align(alignment, size, start, room)),
            size};
  }
  AlignedBytes(AlignedBytes &&) noexcept = default;
  AlignedBytes &operator=(AlignedBytes &&) noexcept = default;
  AlignedBytes(const AlignedBytes &) = delete;
  AlignedBytes &operator=(const AlignedBytes &) = delete;
  ~AlignedBytes() = default;

  std::span<std::byte> bytes() const { return view; }

private:
  std::vector<std::byte> storage;
  std::span<std::byte> view;
};

} // namespace tilewright
