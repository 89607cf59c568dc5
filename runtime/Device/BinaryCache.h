// Keeps what a driver's compiler produced, so that a model's later starts skip
// it. The cache is only ever a shortcut: no fault in it reaches the caller.

#pragma once

#include "runtime/Device/Device.h"

#include <filesystem>

namespace tilewright {

class BinaryCache {
public:
  /// An empty `folder` turns the cache off. Beyond `capacityBytes`, the entries
  /// that were used longest ago are removed.
  explicit BinaryCache(std::filesystem::path folder,
                       std::uint64_t capacityBytes = std::uint64_t{512} << 20)
      : folder(std::move(folder)), capacityBytes(capacityBytes) {}

  /// The user's cache, or none if it would not help this device.
  static BinaryCache forDevice(const Device &device);

  /// As Device::build. Unless `trusts`, an entry is replaced instead of used.
  std::unique_ptr<Module> build(const Device &device, Variants variants,
                                bool trusts = true) const;

private:
  void store(const std::filesystem::path &entry, const Module &module) const;

  std::filesystem::path folder;
  std::uint64_t capacityBytes;
};

} // namespace tilewright
