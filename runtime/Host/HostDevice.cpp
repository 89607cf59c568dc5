// Buffers are plain memory, and a queue does each piece of work when it is
// given.

#include "runtime/Host/HostDevice.h"

#include "runtime/Base/Stopwatch.h"
#include "runtime/Host/ThreadPool.h"
#include "runtime/Package/Features.h"
#include "runtime/System/Process.h"
#include "runtime/System/Processor.h"
#include "runtime/System/Threads.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

namespace tilewright::host {
namespace {

void copyBytes(const std::byte *from, std::byte *to, std::size_t bytes) {
  if (bytes != 0 && from != to)
    std::memcpy(to, from, bytes);
}

class HostQueue final : public Queue {
public:
  HostQueue(std::shared_ptr<ThreadPool> pool, Profiling profiling)
      : pool(std::move(pool)), profiled(profiling == Profiling::On) {}

  void write(Location to, std::span<const std::byte> bytes) override {
    copyBytes(bytes.data(), addressOf(to), bytes.size());
  }

  void read(Location from, std::span<std::byte> bytes) override {
    copyBytes(addressOf(from), bytes.data(), bytes.size());
  }

  void copy(Location from, Location to, std::uint64_t bytes) override {
    copyBytes(addressOf(from), addressOf(to), bytes);
  }

  void launch(const Dispatch &dispatch) override {
    const auto &bound = static_cast<const HostDispatch &>(dispatch);
    const Stopwatch stopwatch;
    pool->run(
        bound.tasks,
        [&](std::uint32_t task, Workspace &memory) {
          prepareStackForHostCode();
          bound.entry(bound.arrays.data(), task, memory.bytes);
        },
        *workspace);
    if (profiled)
      pending.push_back(stopwatch.seconds());
  }

  void flush() override {}
  void finish() override { seconds = std::exchange(pending, {}); }
  std::span<const double> launchSeconds() const override { return seconds; }

private:
  std::shared_ptr<ThreadPool> pool;
  std::unique_ptr<Workspace> workspace = Workspace::create();
  bool profiled;
  std::vector<double> pending;
  std::vector<double> seconds;
};

class HostDevice final : public Device {
public:
  const DeviceInfo &info() const override { return findDevice().info; }

  std::unique_ptr<Buffer> allocate(std::uint64_t bytes) const override {
    checkAllocation(info(), "a buffer", bytes);
    auto buffer = std::make_unique<HostBuffer>();
    buffer->start =
        bytes >= HugePages::pageBytes / 8
            ? buffer->pages.emplace(bytes).data()
            : buffer->small.emplace(bytes, operandAlignment).bytes().data();
    return buffer;
  }

  std::unique_ptr<Buffer>
  upload(std::uint64_t bytes,
         const std::function<void(std::byte *)> &fill) const override {
    std::unique_ptr<Buffer> buffer = allocate(bytes);
    fill(addressOf({buffer.get(), 0}));
    return buffer;
  }

  std::unique_ptr<Buffer> borrow(std::span<const std::byte> memory,
                                 Access) const override {
    auto buffer = std::make_unique<HostBuffer>();
    buffer->start = const_cast<std::byte *>(memory.data());
    return buffer;
  }

  std::unique_ptr<Module> build(Variants variants) const override {
    return loadModule(variants);
  }

  std::unique_ptr<Module> rebuild(Variants variants,
                                  std::span<const std::byte>) const override {
    return loadModule(variants);
  }

  bool benefitsFromBinaries() const override { return false; }

  std::unique_ptr<Queue> createQueue(Profiling profiling) const override {
    return std::make_unique<HostQueue>(pool, profiling);
  }

private:
  std::shared_ptr<ThreadPool> pool =
      std::make_shared<ThreadPool>(info().identity.compute_units);
};

unsigned countThreads() {
  constexpr unsigned most = 1024;
  const std::string text = environmentVariable("TILEWRIGHT_THREADS");
  unsigned threads = 0;
  std::from_chars(text.data(), text.data() + text.size(), threads);
  return std::clamp(threads != 0 ? threads : usableCoreCount(), 1U, most);
}

DeviceInfo describe() {
  DeviceInfo info;
  // A processor's own name may hold that of its GPU, which --device would
  // match.
  info.address = info.identity.api = info.identity.name = hostName;
  info.identity.hardware_id = normalizeName(processorName());
  info.identity.compute_units = countThreads();
  info.features = instructionSets();
  info.identity.driver = info.features.empty() ? "" : info.features.back();
  std::ranges::copy(dotProducts(), std::back_inserter(info.features));
  info.kind = format::DeviceKind::Cpu;
  info.vectorWidth = info.has(feature::hostAvx512) ? 16
                     : info.has(feature::hostAvx2) ? 8
                                                   : 4;
  info.localMemoryBytes = Workspace::capacity;
  info.maxAllocationBytes = std::uint64_t{1} << 40;
  info.sharesHostMemory = true;
  return info;
}

} // namespace

const AvailableDevice &findDevice() {
  static const AvailableDevice device{
      describe(), [] { return std::make_unique<HostDevice>(); }};
  return device;
}

} // namespace tilewright::host
