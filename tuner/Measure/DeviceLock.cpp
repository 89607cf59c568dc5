// Two advisory file locks, which the system releases if their holder dies. Only
// the holder of the first may wait for the second.

#include "tuner/Measure/DeviceLock.h"

#include "runtime/Base/UserFolders.h"
#include "runtime/Device/Quirks.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Process.h"

#include <algorithm>

namespace tilewright::tuner {
namespace {

/// A GPU's address says which one it is only among those that the process may
/// see.
std::string nameOf(const DeviceInfo &device) {
  if (device.kind == format::DeviceKind::Cpu)
    return "cpu";
  std::string name = device.address;
  // Windows allows no colon in a file's name.
  std::ranges::replace(name, ':', '-');
  return name + "-" + std::to_string(digestOfVisibleGpus().value());
}

std::filesystem::path pathOf(const DeviceInfo &device, const char *suffix) {
  if (cacheFolder().empty())
    return {};
  // The machines of a cluster may share a home.
  const std::filesystem::path folder = cacheFolder() / "locks" / machineName();
  createFolders(folder);
  return folder / (nameOf(device) + suffix);
}

} // namespace

DeviceLock::DeviceLock(const DeviceInfo &device)
    : line(pathOf(device, ".line")), turn(pathOf(device, ".turn")) {}

bool DeviceLock::tryLock() {
  if (!line.tryLock() || !turn.tryLock())
    return false;
  line.unlock();
  return true;
}

} // namespace tilewright::tuner
