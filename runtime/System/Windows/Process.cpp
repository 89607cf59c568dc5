// This process, its threads and its standard streams, for Windows.

#include "runtime/System/Process.h"

#include "runtime/System/Console.h"
#include "runtime/System/Threads.h"
#include "runtime/System/Windows/Win32.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <fcntl.h>
#include <io.h>

namespace tilewright {

using namespace windows;

unsigned ForkWatch::countForks() { return 0; }

std::string environmentVariable(const char *name) {
  return narrow(readText([&](wchar_t *text, DWORD size) {
    return ::GetEnvironmentVariableW(widen(name).c_str(), text, size);
  }));
}

// Drivers use the universal C library, which keeps a copy of the environment.
void setEnvironmentVariable(const char *name, const std::string &value) {
  ::SetEnvironmentVariableW(widen(name).c_str(),
                            value.empty() ? nullptr : widen(value).c_str());
  using Set = int (*)(const wchar_t *, const wchar_t *);
  const FARPROC set = ::GetProcAddress(
      ::LoadLibraryExW(L"ucrtbase.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32),
      "_wputenv_s");
  // A function of no parameters is the one type that any other casts through.
  reinterpret_cast<Set>(reinterpret_cast<void (*)()>(set))(
      widen(name).c_str(), widen(value).c_str());
}

std::string machineName() {
  std::array<wchar_t, 256> name = {};
  DWORD size = name.size() - 1;
  ::GetComputerNameExW(ComputerNameDnsHostname, name.data(), &size);
  return narrow(name.data());
}

// These are the cores of one processor group, which has at most 64.
std::vector<unsigned> allowedCores() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &allowed, &all);
  std::vector<unsigned> cores;
  for (unsigned core = 0; allowed != 0; ++core, allowed >>= 1)
    if ((allowed & 1) != 0)
      cores.push_back(core);
  return cores;
}

// A process that spans several groups has no mask.
unsigned usableCoreCount() {
  const auto cores = static_cast<unsigned>(allowedCores().size());
  return cores != 0 ? cores : std::thread::hardware_concurrency();
}

void pinThisThread(unsigned core) {
  ::SetThreadAffinityMask(::GetCurrentThread(), DWORD_PTR{1} << core);
}

void sleepWhileEqual(const std::atomic<std::uint32_t> &value,
                     std::uint32_t seen) {
  ::WaitOnAddress(const_cast<std::atomic<std::uint32_t> *>(&value), &seen,
                  sizeof seen, INFINITE);
}

void wakeSleepers(std::atomic<std::uint32_t> &value) {
  ::WakeByAddressAll(&value);
}

std::size_t LeastStack::changeDefault(std::size_t, bool) { return 0; }

// The console outlives the program, and gets its own code page back.
void prepareConsole() {
  static const UINT usual = ::GetConsoleOutputCP();
  ::SetConsoleOutputCP(CP_UTF8);
  std::atexit([] {
    std::fflush(stdout);
    ::SetConsoleOutputCP(usual);
  });
  // Windows would hold back what goes to a pipe or a file.
  std::setvbuf(stderr, nullptr, _IONBF, 0);
  for (std::FILE *stream : {stdout, stderr})
    ::_setmode(::_fileno(stream), _O_BINARY);
}

bool errorsGoToTerminal() {
  HANDLE stream = ::GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return ::GetConsoleMode(stream, &mode) != 0 &&
         ::SetConsoleMode(stream, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) !=
             0;
}

} // namespace tilewright
