// The life of one worker process, as its parent sees it: start it, talk to it,
// and kill it.

#pragma once

#include "runtime/Base/Files.h"
#include "tuner/Measure/Channel.h"

#include <string>

#include <sys/types.h>

namespace tilewright::tuner {

class ChildProcess {
public:
  /// What the program prints goes to a log in folder(), and not to the user.
  explicit ChildProcess(const std::filesystem::path &program);
  ~ChildProcess();
  ChildProcess(const ChildProcess &) = delete;
  ChildProcess &operator=(const ChildProcess &) = delete;

  Channel &channel() { return connection; }

  /// A temporary folder that is removed when the process is gone.
  const std::filesystem::path &folder() const { return scratch.path(); }

  /// False if the process dies during `talk`, or takes longer than `timeout`.
  bool attempt(std::chrono::duration<double> timeout,
               const std::function<void(const Channel &)> &talk);

  /// After the channel broke: how the process ended, and its last words.
  std::string postMortem();

private:
  ChildProcess(const std::filesystem::path &program,
               std::pair<Channel, Channel> ends);

  /// Kills the process and its own children. Returns its wait status.
  int stop();

  TemporaryFolder scratch;
  Channel connection;
  pid_t pid = 0;
};

} // namespace tilewright::tuner
