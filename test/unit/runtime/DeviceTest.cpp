// Naming and choosing devices, and the cache of their drivers' binaries.

#include "runtime/Base/Checksum.h"
#include "runtime/Device/BinaryCache.h"
#include "runtime/Device/Discovery.h"
#include "runtime/System/Paths.h"
#include "test/unit/Samples.h"

#include <algorithm>
#include <array>

using namespace tilewright;
using namespace tilewright::test;
using format::DeviceKind;
namespace fs = std::filesystem;

namespace {

std::vector<AvailableDevice> threeDevices() {
  const auto make = [](const char *address, const char *name, DeviceKind kind,
                       bool sharesHostMemory) -> AvailableDevice {
    return {{.address = address,
             .identity = makeIdentity(name),
             .kind = kind,
             .sharesHostMemory = sharesHostMemory}};
  };
  return {make("opencl:0", "Intel Core i7", DeviceKind::Cpu, true),
          make("opencl:1", "Intel UHD 630", DeviceKind::Gpu, true),
          make("opencl:2", "GeForce RTX 4090", DeviceKind::Gpu, false)};
}

std::ptrdiff_t selectDevice(std::span<const AvailableDevice> devices,
                            std::string_view selector) {
  return rankDevices(devices, selector).front() - devices.data();
}

/// It builds at once, and counts the binaries that it is given.
struct EchoingDevice final : Device {
  struct Code final : Module {
    void checkLaunch(const format::LaunchT &) const override {}
    std::unique_ptr<Dispatch> bind(const format::LaunchT &,
                                   std::span<const Argument>, std::uint32_t,
                                   std::unique_ptr<Dispatch>) const override {
      return nullptr;
    }
    ByteVector binary() const override { return bytesOf("a driver's binary"); }
  };

  const DeviceInfo &info() const override { return description; }
  std::unique_ptr<Buffer> allocate(std::uint64_t) const override {
    return nullptr;
  }
  std::unique_ptr<Buffer>
  upload(std::uint64_t,
         const std::function<void(std::byte *)> &) const override {
    return nullptr;
  }
  std::unique_ptr<Buffer> borrow(std::span<const std::byte>,
                                 Access) const override {
    return nullptr;
  }
  std::unique_ptr<Module> build(Variants) const override {
    return std::make_unique<Code>();
  }
  std::unique_ptr<Module> rebuild(Variants variants,
                                  std::span<const std::byte>) const override {
    ++rebuilds;
    return build(variants);
  }
  bool benefitsFromBinaries() const override { return true; }
  std::unique_ptr<Queue> createQueue(Profiling) const override {
    return nullptr;
  }

  DeviceInfo description;
  mutable int rebuilds = 0;
};

struct CacheFixture {
  /// Builds through the cache, and checks that the result has the kernel.
  void build(const BinaryCache &cache) const {
    CHECK_NOTHROW(cache.build(*testDevice(), std::array{&variant})
                      ->checkLaunch(*variant.launches[0]));
  }

  fs::path onlyEntry() const {
    const std::vector<fs::path> entries(fs::directory_iterator(folder.path()),
                                        {});
    REQUIRE(entries.size() == 1);
    return entries.front();
  }

  TemporaryFolder folder;
  format::VariantT variant = makeVariant(makeKernel("copy"), "y[i] = x[i]");
};

} // namespace

TEST_CASE("names lose their trademark signs and stray spaces") {
  CHECK(normalizeName("  Intel(R) Core(TM)  i7 ") == "Intel Core i7");
  CHECK(normalizeName("Radeon™ 780M") == "Radeon 780M");
}

TEST_CASE("a selector is a position, an address or part of a name") {
  const std::vector<AvailableDevice> devices = threeDevices();
  CHECK(selectDevice(devices, "") == 2);
  CHECK(selectDevice(std::span(devices).first(2), "") == 1);
  CHECK(selectDevice(devices, "0") == 0);
  CHECK(selectDevice(devices, "opencl:1") == 1);
  CHECK(selectDevice(devices, "core(TM) I7") == 0);
  CHECK(selectDevice(devices, "intel") == 1);
  CHECK(selectDevice(devices, "4090") == 2);
}

TEST_CASE("a selector that matches nothing gets the choices") {
  const std::string selector = GENERATE("7", "opencl:3", "vulkan:0", "radeon");
  CHECK_THAT(
      messageOf(Fault::Device, [&] { selectDevice(threeDevices(), selector); }),
      ContainsSubstring(selector) && ContainsSubstring("opencl:1 (Intel UHD"));
  CHECK_THAT(messageOf(Fault::Device,
                       [&] {
                         selectDevice(std::array{findDevice("host")}, selector);
                       }),
             ContainsSubstring("install"));
}

TEST_CASE("the host ranks below GPUs and above other CPU devices") {
  std::vector<AvailableDevice> devices = threeDevices();
  for (AvailableDevice &device : devices)
    device.info.identity.api = "opencl";
  devices.push_back(devices[0]);
  devices.back().info.address = "vulkan:0";
  devices.back().info.identity.api = "vulkan";
  devices.back().info.identity.name = "Software on the host";
  devices.push_back(findDevice("host"));
  std::string order;
  for (const AvailableDevice *device : rankDevices(devices, ""))
    order += device->info.address + " ";
  CHECK(order == "opencl:2 opencl:1 host opencl:0 vulkan:0 ");
  CHECK(rankDevices(devices, "host").size() == 1);
}

TEST_CASE("a buffer beyond the device's limit is refused") {
  const std::uint64_t bytes = testDevice()->info().maxAllocationBytes + 1;
  CHECK_THAT(messageOf(Fault::Device, [&] { testDevice()->allocate(bytes); }),
             ContainsSubstring(std::to_string(bytes)));
}

TEST_CASE_METHOD(CacheFixture, "a binary is reused, or rebuilt if it is bad") {
  const BinaryCache cache(folder.path());
  build(cache);
  const fs::path entry = onlyEntry();
  // A rebuild replaces the file, which parts it from its other name.
  const TemporaryFolder elsewhere;
  fs::create_hard_link(entry, elsewhere.path() / "link");
  build(cache);
  CHECK(isSameFile(entry, elsewhere.path() / "link"));

  ByteVector flipped = readFile(entry);
  flipped.back() ^= std::byte{1};
  const ByteVector nonsense(256, std::byte{7});
  ByteVector rejected = bytesOf(std::vector{checksum(nonsense)});
  std::ranges::copy(nonsense, std::back_inserter(rejected));
  for (const ByteVector &bad : {flipped, rejected, ByteVector()}) {
    writeFile(entry, bad);
    build(cache);
    CHECK(readFile(onlyEntry()) != bad);
  }
}

TEST_CASE("no damaged entry of the cache reaches a driver") {
  const TemporaryFolder folder;
  const BinaryCache cache(folder.path());
  const EchoingDevice device;
  const format::VariantT variant =
      makeVariant(makeKernel("copy"), "y[i] = x[i]");
  cache.build(device, std::array{&variant});
  const fs::path entry = *fs::directory_iterator(folder.path());
  const ByteVector whole = readFile(entry);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    ByteVector flipped = whole;
    flipped[at] ^= std::byte{1} << (at % 8);
    for (const ByteVector &bad :
         {flipped, bytesOf(std::span(whole).first(at))}) {
      writeFile(entry, bad);
      cache.build(device, std::array{&variant});
    }
  }
  CHECK(device.rebuilds == 0);
  cache.build(device, std::array{&variant});
  CHECK(device.rebuilds == 1);
}

TEST_CASE_METHOD(CacheFixture, "a cache that cannot be written is harmless") {
  writeFile(folder.path() / "file", {});
  build(BinaryCache(folder.path() / "file/binaries"));
}

TEST_CASE_METHOD(CacheFixture, "a full cache drops its oldest entries") {
  constexpr std::size_t capacity = 1 << 20;
  const fs::path old = folder.path() / "1.bin";
  writeFile(old, ByteVector(capacity));
  fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(1));
  build(BinaryCache(folder.path(), capacity));
  CHECK(onlyEntry() != old);
}
