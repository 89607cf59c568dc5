// The child says which driver it is in, through a page that the two share.

#include "tools/tilewright/Supervisor.h"

#include "runtime/Device/Crashes.h"

#include <algorithm>
#include <csignal>
#include <new>
#include <system_error>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tilewright::command {
namespace {

/// A driver may also give up by ending the process. Other signals come from
/// outside.
bool mayBeCrash(int status) {
  constexpr std::array signals{SIGSEGV, SIGBUS,  SIGILL,
                               SIGFPE,  SIGABRT, SIGTRAP};
  return WIFEXITED(status) || std::ranges::count(signals, WTERMSIG(status)) > 0;
}

[[noreturn]] void endAs(int status) {
  if (WIFSIGNALED(status)) {
    std::signal(WTERMSIG(status), SIG_DFL);
    std::raise(WTERMSIG(status));
  }
  ::_exit(WEXITSTATUS(status));
}

} // namespace

void superviseDrivers() {
  if (isSupervised())
    return;
  void *page = ::mmap(nullptr, sizeof(Suspect), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED)
    throw std::bad_alloc();
  // A caller that ignores this would leave no status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  for (Suspect last;;) {
    Suspect &suspect = *new (page) Suspect();
    const pid_t child = ::fork();
    if (child == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      return reportSuspectsTo(suspect);
    }
    int status = 0;
    if (child < 0 || ::waitpid(child, &status, 0) < 0)
      throw std::system_error(errno, std::generic_category(),
                              "cannot start a process");
    if (!suspect || suspect == last || !mayBeCrash(status))
      endAs(status);
    recordCrash(last = suspect);
  }
}

} // namespace tilewright::command
