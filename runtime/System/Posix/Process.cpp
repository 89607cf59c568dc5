// This process, its threads and its standard streams, for POSIX.

#include "runtime/System/Process.h"

#include "runtime/System/Console.h"
#include "runtime/System/Threads.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <pthread.h>
#include <unistd.h>

namespace tilewright {

unsigned ForkWatch::countForks() {
  static std::atomic<unsigned> count = 0;
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

std::string environmentVariable(const char *name) {
  const char *value = std::getenv(name);
  return value != nullptr ? value : "";
}

void setEnvironmentVariable(const char *name, const std::string &value) {
  if (value.empty())
    ::unsetenv(name);
  else
    ::setenv(name, value.c_str(), 1);
}

std::string machineName() {
  std::array<char, 256> name = {};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

void sleepWhileEqual(const std::atomic<std::uint32_t> &value,
                     std::uint32_t seen) {
  value.wait(seen);
}

void wakeSleepers(std::atomic<std::uint32_t> &value) { value.notify_all(); }

#ifdef __GLIBC__
std::size_t LeastStack::changeDefault(std::size_t bytes, bool onlyUpwards) {
  pthread_attr_t defaults;
  std::size_t usual = 0;
  ::pthread_getattr_default_np(&defaults);
  ::pthread_attr_getstacksize(&defaults, &usual);
  ::pthread_attr_setstacksize(&defaults,
                              onlyUpwards ? std::max(usual, bytes) : bytes);
  ::pthread_setattr_default_np(&defaults);
  ::pthread_attr_destroy(&defaults);
  return usual;
}
#else
std::size_t LeastStack::changeDefault(std::size_t, bool) { return 0; }
#endif

void prepareConsole() {}

bool errorsGoToTerminal() { return ::isatty(STDERR_FILENO) == 1; }

} // namespace tilewright
