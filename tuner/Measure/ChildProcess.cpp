// Spawns a worker in a process group of its own. A terminal's Ctrl-C then does
// not reach it, and killing it also kills a linker that its driver started.

#include "tuner/Measure/ChildProcess.h"

#include "runtime/Base/Error.h"

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tilewright::tuner {
namespace {

constexpr const char *logName = "log";

pid_t spawn(std::string program, int socket, const std::filesystem::path &log) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, Channel::workerDescriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY,
                                   0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  pid_t pid = 0;
  const std::array<char *, 2> arguments = {program.data(), nullptr};
  const int code = posix_spawn(&pid, program.c_str(), &files, &attributes,
                               arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (code != 0)
    throw Error(Fault::Input,
                fmt::format("{}: cannot start the program ({}); install "
                            "Tilewright again",
                            program, std::generic_category().message(code)));
  return pid;
}

std::string lastLine(const std::filesystem::path &log) {
  constexpr std::size_t maxLength = 300;
  std::ifstream lines(log);
  std::string last;
  for (std::string line; std::getline(lines, line);)
    if (!line.empty())
      last = line.substr(0, maxLength);
  return last;
}

} // namespace

ChildProcess::ChildProcess(const std::filesystem::path &program)
    : ChildProcess(program, Channel::createPair()) {}

ChildProcess::ChildProcess(const std::filesystem::path &program,
                           std::pair<Channel, Channel> ends)
    : connection(std::move(ends.first)),
      pid(spawn(program, ends.second.descriptor(), folder() / logName)) {}

ChildProcess::~ChildProcess() { stop(); }

bool ChildProcess::attempt(std::chrono::duration<double> timeout,
                           const std::function<void(const Channel &)> &talk) {
  connection.setDeadline(timeout);
  try {
    talk(connection);
  } catch (const DeadlinePassed &) {
    return false;
  } catch (const ChannelBroken &) {
    return false;
  }
  return true;
}

int ChildProcess::stop() {
  int status = 0;
  if (pid == 0)
    return status;
  ::kill(-pid, SIGKILL);
  while (::waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  pid = 0;
  return status;
}

std::string ChildProcess::postMortem() {
  const int status = stop();
  const std::string end =
      WIFSIGNALED(status)
          ? fmt::format("the worker died of signal {} ({})", WTERMSIG(status),
                        ::strsignal(WTERMSIG(status)))
          : fmt::format("the worker exited with status {}",
                        WEXITSTATUS(status));
  const std::string words = lastLine(folder() / logName);
  return words.empty() ? end : fmt::format("{} after printing: {}", end, words);
}

} // namespace tilewright::tuner
