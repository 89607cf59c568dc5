// What drivers need of the process that they are loaded into.

#pragma once

#include <cstddef>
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

/// While it lives, new threads get stacks of at least `bytes`, whatever
/// `ulimit -s` says.
class LeastStack {
public:
  explicit LeastStack(std::size_t bytes);
  ~LeastStack();
  LeastStack(const LeastStack &) = delete;
  LeastStack &operator=(const LeastStack &) = delete;

private:
  std::size_t usual;
};

/// Sets an environment variable, or with an empty `value` removes it.
void setEnvironmentVariable(const char *name, const std::string &value);

/// The name by which a network knows this machine.
std::string machineName();

} // namespace tilewright
