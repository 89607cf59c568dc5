// The calls that only Linux's kernel has.

#include "runtime/System/Paths.h"
#include "runtime/System/Posix/Kernel.h"
#include "runtime/System/Threads.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

constexpr const char *ownFiles = "/proc/self/fd/";

} // namespace

SystemHandle posix::createNamelessFile(const fs::path &folder) {
  if (::access(ownFiles, X_OK) != 0)
    return {};
  return SystemHandle(
      ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666));
}

bool posix::giveName(const SystemHandle &file, const fs::path &name) {
  const std::string open = ownFiles + std::to_string(file.get());
  return ::linkat(AT_FDCWD, open.c_str(), AT_FDCWD, name.c_str(),
                  AT_SYMLINK_FOLLOW) == 0;
}

void posix::askForHugePages(std::span<std::byte> memory) {
  ::madvise(memory.data(), memory.size(), MADV_HUGEPAGE);
}

bool posix::createSockets(std::span<int, 2> ends) {
  return ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
}

const short posix::hangUpEvent = POLLRDHUP;

void posix::dieWithParent() { ::prctl(PR_SET_PDEATHSIG, SIGKILL); }

bool isOnNetwork(const fs::path &path) {
  // NFS, CIFS, SMB2, Lustre, GPFS, Ceph, BeeGFS and AFS.
  constexpr auto types = std::to_array<std::uint32_t>(
      {0x6969, 0xff534d42, 0xfe534d42, 0x0bd00bd0, 0x47504653, 0x00c36400,
       0x19830326, 0x5346414f});
  struct statfs status{};
  fs::path nearest = absolute(path);
  while (::statfs(nearest.c_str(), &status) != 0 && nearest.has_relative_path())
    nearest = nearest.parent_path();
  return std::ranges::count(types, static_cast<std::uint32_t>(status.f_type)) >
         0;
}

fs::path programFolder() {
  return fs::read_symlink("/proc/self/exe").parent_path();
}

std::vector<unsigned> allowedCores() {
  cpu_set_t allowed;
  std::vector<unsigned> cores;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    for (unsigned core = 0; core < CPU_SETSIZE; ++core)
      if (CPU_ISSET(core, &allowed))
        cores.push_back(core);
  return cores;
}

unsigned usableCoreCount() {
  const auto cores = static_cast<unsigned>(allowedCores().size());
  std::uint64_t allowed = 0;
  std::uint64_t period = 0;
  // With no limit, the first word is "max".
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> allowed >> period) ||
      period == 0)
    return cores;
  return static_cast<unsigned>(std::min<std::uint64_t>(
      std::max<std::uint64_t>(allowed / period, 1), cores));
}

void pinThisThread(unsigned core) {
  cpu_set_t only = {};
  CPU_SET(core, &only);
  ::sched_setaffinity(0, sizeof only, &only);
}

} // namespace tilewright
