// Child processes and the sockets that lead to them, for POSIX.

#include "runtime/System/Subprocess.h"

#include "runtime/System/Posix/Kernel.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// Only glibc's headers declare it.
extern char **environ; // NOLINT(readability-redundant-declaration)

namespace tilewright {
namespace {

using posix::descriptorOf;

/// Where a child finds its socket.
constexpr int parentDescriptor = 3;

/// `move` is send() or recv().
template <typename Bytes>
bool transfer(int socket, Bytes bytes, short event,
              const Connection::Wait &wait, const auto &move) {
  while (!bytes.empty()) {
    wait([&](int milliseconds) {
      pollfd request = {socket, event, 0};
      return ::poll(&request, 1, milliseconds) > 0;
    });
    const ssize_t moved =
        move(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (moved > 0)
      bytes = bytes.subspan(static_cast<std::size_t>(moved));
    else if (moved == 0 || (errno != EINTR && errno != EAGAIN))
      return false;
  }
  return true;
}

} // namespace

std::pair<Connection, Connection> Connection::createPair() {
  std::array<int, 2> ends = {};
  if (!posix::createSockets(ends))
    throw std::system_error(errno, std::generic_category(),
                            "cannot connect to a process");
  return {Connection(SystemHandle(ends[0])), Connection(SystemHandle(ends[1]))};
}

std::optional<Connection> Connection::toParent() {
  struct stat status = {};
  if (::fstat(parentDescriptor, &status) != 0 || !S_ISSOCK(status.st_mode))
    return std::nullopt;
  // A linker that a driver starts must not hold the socket open.
  ::fcntl(parentDescriptor, F_SETFD, FD_CLOEXEC);
  return Connection(SystemHandle(parentDescriptor));
}

bool Connection::send(std::span<const std::byte> bytes,
                      const Wait &wait) const {
  return transfer(descriptorOf(stream), bytes, POLLOUT, wait, ::send);
}

bool Connection::receive(std::span<std::byte> bytes, const Wait &wait) const {
  return transfer(descriptorOf(stream), bytes, POLLIN, wait, ::recv);
}

void Connection::awaitHangUp() const {
  pollfd request = {descriptorOf(stream), posix::hangUpEvent, 0};
  while (::poll(&request, 1, -1) <= 0) {
  }
}

Subprocess::Subprocess(const std::filesystem::path &program,
                       const Connection &end,
                       const std::filesystem::path &log) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, descriptorOf(end.stream),
                                   parentDescriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY,
                                   0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  pid_t started = 0;
  std::string name = program;
  const std::array<char *, 2> arguments = {name.data(), nullptr};
  const int code = posix_spawn(&started, name.c_str(), &files, &attributes,
                               arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (code != 0)
    throw std::system_error(code, std::generic_category());
  child.group = started;
}

std::string Subprocess::stop() {
  int status = 0;
  if (const auto leader = static_cast<pid_t>(std::exchange(child.group, 0))) {
    ::kill(-leader, SIGKILL);
    while (::waitpid(leader, &status, 0) < 0 && errno == EINTR) {
    }
  }
  if (!WIFSIGNALED(status))
    return "exited with status " + std::to_string(WEXITSTATUS(status));
  return "died of signal " + std::to_string(WTERMSIG(status)) + " (" +
         ::strsignal(WTERMSIG(status)) + ")";
}

void expectCrashes() {
  // Blocked and not ignored, since a driver's LLVM installs its own handler.
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  ::pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
  const rlimit none = {0, 0};
  ::setrlimit(RLIMIT_CORE, &none);
}

void becomeProgram(const std::filesystem::path &program, char **argv) {
  std::string name = program;
  char *const own = std::exchange(argv[0], name.data());
  ::execv(name.c_str(), argv);
  argv[0] = own;
  throw std::system_error(errno, std::generic_category());
}

std::optional<Ending> continueInChild() {
  // A caller that ignores this would leave no status to wait for.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ::fork();
  if (child == 0) {
    posix::dieWithParent();
    return std::nullopt;
  }
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) < 0)
    throw std::system_error(errno, std::generic_category(),
                            "cannot start a process");
  // A driver may also give up by ending the process.
  constexpr std::array faults{SIGSEGV, SIGBUS,  SIGILL,
                              SIGFPE,  SIGABRT, SIGTRAP};
  return Ending{status, WIFEXITED(status) ||
                            std::ranges::count(faults, WTERMSIG(status)) > 0};
}

void *sharedPage() {
  static void *const page =
      ::mmap(nullptr, sharedPageBytes, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED)
    throw std::bad_alloc();
  return page;
}

void endAs(Ending ending) {
  int status = static_cast<int>(ending.status);
  if (WIFSIGNALED(status)) {
    std::signal(WTERMSIG(status), SIG_DFL);
    std::raise(WTERMSIG(status));
  }
  ::_exit(WEXITSTATUS(status));
}

} // namespace tilewright
