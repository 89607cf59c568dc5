// The copy answers through shared memory, whose last byte says that it is done.

#include "compiler/Target/Interruptible.h"

#include "llvm/ADT/ScopeExit.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace mlir::tw {

bool computeInterruptibly(std::span<std::byte> result,
                          const std::function<void(std::byte *)> &compute,
                          const std::function<void()> &watcher) {
  constexpr std::byte done{1};
  auto computeHere = [&] {
    compute(result.data());
    return true;
  };
  size_t size = result.size() + 1;
  void *mapping = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return computeHere();
  llvm::scope_exit unmap([&] { ::munmap(mapping, size); });
  std::span shared(static_cast<std::byte *>(mapping), size);
  std::ranges::copy(result, shared.begin());

  pid_t parent = ::getpid();
  pid_t child = ::fork();
  if (child < 0)
    return computeHere();
  if (child == 0) {
    // An orphan would keep its parent's lock on the device.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() == parent)
      compute(shared.data());
    shared.back() = done;
    ::_exit(0);
  }
  llvm::scope_exit stop([&] {
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  });
  while (::waitpid(child, nullptr, WNOHANG) == 0) {
    watcher();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  stop.release();
  std::ranges::copy(shared.first(result.size()), result.begin());
  return shared.back() == done;
}

} // namespace mlir::tw
