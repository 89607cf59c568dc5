// Two advisory file locks, which the system releases if their holder dies. Only
// the holder of the first may wait for the second.

#include "tuner/Measure/DeviceLock.h"

#include "runtime/Base/Environment.h"
#include "runtime/Device/Quirks.h"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace tilewright::tuner {
namespace {

/// A GPU's address says which one it is only among those that the process may
/// see.
std::string nameOf(const DeviceInfo &device) {
  if (device.kind == format::DeviceKind::Cpu)
    return "cpu";
  return device.address + "-" + std::to_string(digestOfVisibleGpus().value());
}

int openLock(const DeviceInfo &device, const char *suffix) {
  if (cacheFolder().empty())
    return -1;
  // The machines of a cluster may share a home.
  std::array<char, 256> machine{};
  ::gethostname(machine.data(), machine.size() - 1);
  const std::filesystem::path folder = cacheFolder() / "locks" / machine.data();
  std::error_code ignored;
  create_directories(folder, ignored);
  return ::open((folder / (nameOf(device) + suffix)).c_str(),
                O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

bool take(int descriptor) {
  return ::flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

} // namespace

DeviceLock::DeviceLock(const DeviceInfo &device)
    : line(openLock(device, ".line")), turn(openLock(device, ".turn")) {}

DeviceLock::~DeviceLock() {
  for (const int descriptor : {line, turn})
    if (descriptor >= 0)
      ::close(descriptor);
}

bool DeviceLock::tryLock() const {
  if (!take(line) || !take(turn))
    return false;
  ::flock(line, LOCK_UN);
  return true;
}

void DeviceLock::unlock() const { ::flock(turn, LOCK_UN); }

} // namespace tilewright::tuner
