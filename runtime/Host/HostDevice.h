// The processor that the program runs on, as a device that needs no driver.

#pragma once

#include "runtime/Base/AlignedBytes.h"
#include "runtime/Device/Device.h"
#include "runtime/System/HostCall.h"
#include "runtime/System/HugePages.h"

#include <optional>

namespace tilewright::host {

/// It has $TILEWRIGHT_THREADS threads, or else one for each core that the first
/// caller may use.
const AvailableDevice &findDevice();

struct HostBuffer final : Buffer {
  std::byte *start = nullptr;
  /// One of these holds the memory, unless it is borrowed.
  std::optional<HugePages> pages;
  std::optional<AlignedBytes> small;
};

inline std::byte *addressOf(const Location &location) {
  return static_cast<const HostBuffer &>(*location.buffer).start +
         location.offset;
}

struct HostDispatch final : Dispatch {
  using Entry = TILEWRIGHT_HOST_CALL void (*)(std::byte *const *arrays,
                                              std::uint64_t task,
                                              std::byte *workspace);

  Entry entry = nullptr;
  std::vector<std::byte *> arrays;
  std::uint32_t tasks = 0;
};

std::unique_ptr<Module> loadModule(Variants variants);

} // namespace tilewright::host
