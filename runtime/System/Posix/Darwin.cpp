// The same for macOS, which has no nameless files, no advice on huge pages and
// no way to keep a thread on a core.

#include "runtime/System/Paths.h"
#include "runtime/System/Posix/Kernel.h"
#include "runtime/System/Threads.h"

#include <array>
#include <numeric>
#include <thread>

#include <fcntl.h>
#include <mach-o/dyld.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/socket.h>

namespace fs = std::filesystem;

namespace tilewright {

SystemHandle posix::createNamelessFile(const fs::path &) { return {}; }
bool posix::giveName(const SystemHandle &, const fs::path &) { return false; }
void posix::askForHugePages(std::span<std::byte>) {}
void posix::dieWithParent() {}
void pinThisThread(unsigned) {}

bool posix::createSockets(std::span<int, 2> ends) {
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
    return false;
  for (const int end : ends)
    ::fcntl(end, F_SETFD, FD_CLOEXEC);
  return true;
}

const short posix::hangUpEvent = POLLHUP;

bool isOnNetwork(const fs::path &path) {
  struct statfs status{};
  fs::path nearest = absolute(path);
  while (::statfs(nearest.c_str(), &status) != 0 && nearest.has_relative_path())
    nearest = nearest.parent_path();
  return (status.f_flags & MNT_LOCAL) == 0;
}

fs::path programFolder() {
  std::array<char, PATH_MAX> name = {};
  std::uint32_t size = name.size();
  ::_NSGetExecutablePath(name.data(), &size);
  return fs::canonical(name.data()).parent_path();
}

std::vector<unsigned> allowedCores() {
  std::vector<unsigned> cores(usableCoreCount());
  std::iota(cores.begin(), cores.end(), 0U);
  return cores;
}

unsigned usableCoreCount() { return std::thread::hardware_concurrency(); }

} // namespace tilewright
