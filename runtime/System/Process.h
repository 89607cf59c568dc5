// The running process: its environment, its machine and its forks.

#pragma once

#include <string>

namespace tilewright {

/// Tells whether the process is a fork of the one that made this object. It
/// then has none of the threads that were running there.
class ForkWatch {
public:
  bool isInChild() const { return forks != countForks(); }

private:
  static unsigned countForks();

  unsigned forks = countForks();
};

/// Empty if the variable is not set.
std::string environmentVariable(const char *name);

/// Sets an environment variable, or with an empty `value` removes it.
void setEnvironmentVariable(const char *name, const std::string &value);

/// The name by which a network knows this machine.
std::string machineName();

} // namespace tilewright
