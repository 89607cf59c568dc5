// Working memory that all of a session's plans share, and that grows to what
// the largest needs.

#pragma once

#include "runtime/Device/Device.h"

namespace tilewright {

/// Replaces `buffer`, which has `size` bytes, by one of at least `wanted`.
void regrow(const Device &device, std::unique_ptr<Buffer> &buffer,
            std::uint64_t &size, std::uint64_t wanted);

class GrowingBuffers {
public:
  /// Makes each buffer hold at least its number of `bytes`. One that grows
  /// loses its contents.
  void reserve(const Device &device, std::span<const std::uint64_t> bytes);

  std::span<const std::unique_ptr<Buffer>> buffers() const { return held; }
  /// Rises whenever a buffer is freed, which ends all that was bound to it.
  std::uint64_t generation() const { return replacements; }

private:
  std::vector<std::unique_ptr<Buffer>> held;
  std::vector<std::uint64_t> sizes;
  std::uint64_t replacements = 0;
};

} // namespace tilewright
