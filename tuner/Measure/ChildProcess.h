// The life of one worker process, as its parent sees it: start it, talk to it,
// and kill it.

#pragma once

#include "runtime/System/Files.h"
#include "runtime/System/Subprocess.h"
#include "tuner/Measure/Channel.h"

#include <string>

namespace tilewright::tuner {

class ChildProcess {
public:
  /// What the program prints goes to a log in folder(), and not to the user.
  explicit ChildProcess(const std::filesystem::path &program);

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
               std::pair<Connection, Connection> ends);

  TemporaryFolder scratch;
  Channel connection;
  Subprocess process;
};

} // namespace tilewright::tuner
