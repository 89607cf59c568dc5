// Owns a file descriptor, or on Windows a handle.

#pragma once

#include <cstdint>
#include <utility>

namespace tilewright {

class SystemHandle {
public:
  SystemHandle() = default;
  /// Both systems mark a failed call with -1.
  explicit SystemHandle(std::intptr_t value) : value(value) {}
  ~SystemHandle();
  SystemHandle(SystemHandle &&other) noexcept
      : value(std::exchange(other.value, -1)) {}
  SystemHandle &operator=(SystemHandle &&other) noexcept {
    std::swap(value, other.value);
    return *this;
  }

  explicit operator bool() const { return value != -1; }
  std::intptr_t get() const { return value; }

private:
  std::intptr_t value = -1;
};

} // namespace tilewright
