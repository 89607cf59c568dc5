// Lets the tuners of one machine take turns on a device, so that none times
// another's work. All the devices that are the machine's processor count as
// one.

#pragma once

#include "runtime/Device/DeviceInfo.h"
#include "runtime/System/Locks.h"

namespace tilewright::tuner {

class DeviceLock {
public:
  /// The lock's files are in the user's cache. Where they cannot be made, it is
  /// always free.
  explicit DeviceLock(const DeviceInfo &device);

  /// Whether it is now held. A caller that is refused keeps its place in line,
  /// so the holder cannot take two turns in a row.
  bool tryLock();
  void unlock() { turn.unlock(); }

private:
  FileLock line;
  FileLock turn;
};

} // namespace tilewright::tuner
