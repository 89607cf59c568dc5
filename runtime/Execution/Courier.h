// Copies between the host and a device, outside any session. A queue has
// staging memory, so all the buffers of a model share this one.

#pragma once

#include "runtime/Device/Device.h"

#include <mutex>

namespace tilewright {

/// For any number of threads. Each call waits for its copy.
class Courier {
public:
  explicit Courier(std::shared_ptr<const Device> device)
      : device(std::move(device)) {}

  void write(Location to, std::span<const std::byte> bytes) {
    submit([&](Queue &through) { through.write(to, bytes); });
  }

  void read(Location from, std::span<std::byte> bytes) {
    submit([&](Queue &through) { through.read(from, bytes); });
  }

private:
  void submit(const auto &enqueue) {
    const std::scoped_lock lock(mutex);
    if (!queue)
      queue = device->createQueue(Profiling::Off);
    enqueue(*queue);
    queue->finish();
  }

  std::shared_ptr<const Device> device;
  std::mutex mutex;
  std::unique_ptr<Queue> queue;
};

} // namespace tilewright
