// A worker's own output is read only to explain its death.

#include "tuner/Measure/ChildProcess.h"

#include "runtime/Base/Error.h"

#include <fmt/core.h>

#include <fstream>

namespace tilewright::tuner {
namespace {

constexpr const char *logName = "log";

Subprocess spawn(const std::filesystem::path &program, const Connection &end,
                 const std::filesystem::path &log) {
  try {
    return {program, end, log};
  } catch (const std::system_error &error) {
    throw Error(Fault::Input,
                fmt::format("{}: cannot start the program ({}); install "
                            "Tilewright again",
                            program.string(), error.code().message()));
  }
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
    : ChildProcess(program, Connection::createPair()) {}

ChildProcess::ChildProcess(const std::filesystem::path &program,
                           std::pair<Connection, Connection> ends)
    : connection(std::move(ends.first)),
      process(spawn(program, ends.second, folder() / logName)) {}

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

std::string ChildProcess::postMortem() {
  const std::string end = "the worker " + process.stop();
  const std::string words = lastLine(folder() / logName);
  return words.empty() ? end : fmt::format("{} after printing: {}", end, words);
}

} // namespace tilewright::tuner
