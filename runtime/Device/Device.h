// What the runtime and the tuner need from a device API. Failures are Errors
// with Fault::Device. Objects work only with the Device that made them.

#pragma once

#include "runtime/Base/Error.h"
#include "runtime/Device/DeviceInfo.h"

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

namespace tilewright {

/// Something that a driver owns. It must outlive the queued work that uses it.
class DeviceObject {
public:
  DeviceObject() = default;
  virtual ~DeviceObject() = default;
  DeviceObject(const DeviceObject &) = delete;
  DeviceObject &operator=(const DeviceObject &) = delete;
};

/// Memory on the device.
class Buffer : public DeviceObject {};

struct Location {
  const Buffer *buffer = nullptr;
  /// In bytes.
  std::uint64_t offset = 0;
};

struct Argument {
  Location location;
  format::ElementType type = format::ElementType::Undefined;
  std::uint64_t bytes = 0;
  /// A launch writes these as well as the array that it lists last.
  bool holdsFaultWords = false;
  /// Whether its size varies, so that Vulkan's code takes it as one binding.
  bool isOpen = false;
};

using Variants = std::span<const format::VariantT *const>;

/// A launch with its arguments set, to be queued any number of times.
class Dispatch : public DeviceObject {
public:
  /// Where part number `part` starts among `groups`.
  std::uint32_t firstGroup(std::uint32_t part, std::uint64_t groups) const {
    return static_cast<std::uint32_t>(groups * part / parts);
  }

  /// The groups along x run in this many parts, with a batch ending after each
  /// but the last.
  std::uint32_t parts = 1;
};

/// For Module::bind: `spare` as what it is, or else a new one.
template <typename Own>
std::unique_ptr<Own> reuseOrMake(std::unique_ptr<Dispatch> spare) {
  return spare ? std::unique_ptr<Own>(static_cast<Own *>(spare.release()))
               : std::make_unique<Own>();
}

/// Code that has been built for the device.
class Module : public DeviceObject {
public:
  /// Throws unless the entry point exists and, as built, allows the launch.
  virtual void checkLaunch(const format::LaunchT &launch) const = 0;

  /// `arrays` are what the launch's arguments index, and `groups` replaces its
  /// count along x. `spare` is null, or an earlier result for the same launch
  /// whose work has finished, and which may be used again.
  virtual std::unique_ptr<Dispatch>
  bind(const format::LaunchT &launch, std::span<const Argument> arrays,
       std::uint32_t groups, std::unique_ptr<Dispatch> spare) const = 0;

  /// What Device::rebuild takes. Empty if the driver gives none.
  virtual std::vector<std::byte> binary() const = 0;
};

/// Runs work in order, for one thread at a time. Host memory that is given to
/// it must stay valid until finish() returns or any call throws.
class Queue : public DeviceObject {
public:
  virtual void write(Location to, std::span<const std::byte> bytes) = 0;
  virtual void read(Location from, std::span<std::byte> bytes) = 0;
  /// Within the device, between ranges that do not overlap.
  virtual void copy(Location from, Location to, std::uint64_t bytes) = 0;
  virtual void launch(const Dispatch &dispatch) = 0;
  /// Ends a batch. A watchdog times each batch, and resets a device that takes
  /// too long over one.
  virtual void flush() = 0;
  virtual void finish() = 0;

  /// By the device's clock, how long each launch that the last finish() waited
  /// for took. Empty unless the queue was made with profiling.
  virtual std::span<const double> launchSeconds() const = 0;

  /// How much of the last finish() went on recording commands, which a finish()
  /// of the same commands does not repeat.
  virtual double recordingSeconds() const { return 0; }
};

enum class Profiling : bool { Off, On };
enum class Access : bool { Read, Write };

/// May be used by several threads at once.
class Device : public DeviceObject {
public:
  virtual const DeviceInfo &info() const = 0;

  /// The buffer's contents are undefined. `bytes` may be zero.
  virtual std::unique_ptr<Buffer> allocate(std::uint64_t bytes) const = 0;

  /// A buffer for kernels to read, whose contents `fill` writes in place.
  virtual std::unique_ptr<Buffer>
  upload(std::uint64_t bytes,
         const std::function<void(std::byte *)> &fill) const = 0;

  /// A buffer that is `memory` itself, or null unless the device can work there
  /// at full speed. Queue::read into that same memory makes writes visible.
  virtual std::unique_ptr<Buffer> borrow(std::span<const std::byte> memory,
                                         Access access) const = 0;

  /// Builds variants of one format together, unless that is OpenCL's SPIR-V,
  /// which takes a module each.
  virtual std::unique_ptr<Module> build(Variants variants) const = 0;

  /// The same, from the binary of an earlier build.
  virtual std::unique_ptr<Module>
  rebuild(Variants variants, std::span<const std::byte> binary) const = 0;

  /// Whether keeping Module::binary() makes a later start faster.
  virtual bool benefitsFromBinaries() const = 0;

  virtual std::unique_ptr<Queue> createQueue(Profiling profiling) const = 0;
};

/// A driver's threads stay behind at a fork, so in the child it would hang.
inline Error forkError(std::string_view api) {
  return {Fault::Device, "the " + std::string(api) +
                             " driver was loaded before this process was "
                             "forked, and cannot work here; start "
                             "processes afresh, as with Python's \"spawn\" "
                             "start method, or use the device 'host'"};
}

/// A device that a driver offers, not yet opened.
struct AvailableDevice {
  DeviceInfo info;
  std::function<std::unique_ptr<Device>()> open;
};

} // namespace tilewright
