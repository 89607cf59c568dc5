// Machine code in memory that can be run, and no longer written.

#pragma once

#include "runtime/Base/Error.h"

#include <cstddef>
#include <span>

namespace tilewright {

class ExecutableMemory {
public:
  /// Copies `code` to the start of a page. Throws an Error with Fault::Device
  /// where the system forbids such memory.
  explicit ExecutableMemory(std::span<const std::byte> code);
  ~ExecutableMemory();
  ExecutableMemory(const ExecutableMemory &) = delete;
  ExecutableMemory &operator=(const ExecutableMemory &) = delete;

  std::byte *data() const { return mapping.data(); }

private:
  static Error refusal(const std::string &reason) {
    return {Fault::Device,
            "the system forbids running code from memory (" + reason +
                "); allow it for this program or choose another device"};
  }

  std::span<std::byte> mapping;
};

} // namespace tilewright
