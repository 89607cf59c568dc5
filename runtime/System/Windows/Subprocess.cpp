// Child processes for Windows. Each is in a job, which ends it together with
// its own children, and inherits only the handles that it is meant to have.

#include "runtime/System/Subprocess.h"

#include "runtime/System/Process.h"
#include "runtime/System/Windows/Win32.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

using namespace windows;

/// Before the number of a Subprocess's pipe, at the end of its command line.
constexpr std::wstring_view pipeFlag = L" --pipe=";
/// Holds the number of the shared page's section, in the supervised child.
constexpr const char *pageVariable = "TILEWRIGHT_SUPERVISOR";

/// A copy that a child can inherit. It has the same number there.
SystemHandle lend(HANDLE handle) {
  HANDLE self = ::GetCurrentProcess();
  HANDLE copy = nullptr;
  if (handle != INVALID_HANDLE_VALUE)
    ::DuplicateHandle(self, handle, self, &copy, 0, TRUE,
                      DUPLICATE_SAME_ACCESS);
  return own(copy);
}

struct Launch {
  fs::path program;
  std::wstring commandLine;
  /// Lent handles. The first three are the standard streams.
  std::array<SystemHandle, 4> handles;
  DWORD flags = 0;
};

SystemHandle start(Launch launch, HANDLE job) {
  std::vector<HANDLE> inherited;
  for (const SystemHandle &handle : launch.handles)
    if (handle)
      inherited.push_back(handleOf(handle));
  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> memory(size);
  auto *list = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(memory.data());
  ::InitializeProcThreadAttributeList(list, 1, 0, &size);
  ::UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                              static_cast<void *>(inherited.data()),
                              std::span(inherited).size_bytes(), nullptr,
                              nullptr);
  STARTUPINFOEXW request = {{.cb = sizeof request,
                             .dwFlags = STARTF_USESTDHANDLES,
                             .hStdInput = handleOf(launch.handles[0]),
                             .hStdOutput = handleOf(launch.handles[1]),
                             .hStdError = handleOf(launch.handles[2])},
                            list};
  PROCESS_INFORMATION child = {};
  const BOOL started = ::CreateProcessW(
      launch.program.c_str(), launch.commandLine.data(), nullptr, nullptr,
      !inherited.empty(),
      launch.flags | CREATE_SUSPENDED | EXTENDED_STARTUPINFO_PRESENT, nullptr,
      nullptr, &request.StartupInfo, &child);
  const auto code = static_cast<int>(::GetLastError());
  ::DeleteProcThreadAttributeList(list);
  if (started == 0)
    throw std::system_error(code, errors());
  ::AssignProcessToJobObject(job, child.hProcess);
  ::ResumeThread(handleOf(own(child.hThread)));
  return own(child.hProcess);
}

DWORD awaitEnd(const SystemHandle &process) {
  DWORD status = 0;
  ::WaitForSingleObject(handleOf(process), INFINITE);
  ::GetExitCodeProcess(handleOf(process), &status);
  return status;
}

/// Runs `program` with this process's arguments and streams, and for no longer
/// than this process lives.
DWORD runInPlace(const fs::path &program, SystemHandle extra) {
  const SystemHandle job = own(::CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {
      {.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE}};
  ::SetInformationJobObject(handleOf(job), JobObjectExtendedLimitInformation,
                            &limits, sizeof limits);
  return awaitEnd(
      start({program,
             ::GetCommandLineW(),
             {lend(::GetStdHandle(STD_INPUT_HANDLE)),
              lend(::GetStdHandle(STD_OUTPUT_HANDLE)),
              lend(::GetStdHandle(STD_ERROR_HANDLE)), std::move(extra)}},
            handleOf(job)));
}

struct SharedPage {
  SharedPage() {
    const std::string given = environmentVariable(pageVariable);
    setEnvironmentVariable(pageVariable, "");
    isInherited = !given.empty();
    section = isInherited
                  ? SystemHandle(std::strtoll(given.c_str(), nullptr, 10))
                  : own(::CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr,
                                             PAGE_READWRITE, 0, sharedPageBytes,
                                             nullptr));
    start = ::MapViewOfFile(handleOf(section), FILE_MAP_WRITE, 0, 0,
                            sharedPageBytes);
    if (start == nullptr)
      throw failure("cannot share memory with a process");
  }

  static const SharedPage &get() {
    static const SharedPage page;
    return page;
  }

  bool isInherited;
  SystemHandle section;
  void *start;
};

} // namespace

std::optional<Connection> Connection::toParent() {
  const std::wstring_view line = ::GetCommandLineW();
  const std::size_t flag = line.rfind(pipeFlag);
  if (flag == std::wstring_view::npos)
    return std::nullopt;
  SystemHandle pipe(std::wcstoll(&line[flag] + pipeFlag.size(), nullptr, 10));
  if (::GetFileType(handleOf(pipe)) != FILE_TYPE_PIPE)
    return std::nullopt;
  // A linker that a driver starts must not hold the pipe open.
  ::SetHandleInformation(handleOf(pipe), HANDLE_FLAG_INHERIT, 0);
  return Connection(std::move(pipe));
}

// The job does not end with this process, so that the child can tidy up when
// its pipe breaks.
Subprocess::Subprocess(const fs::path &program, const Connection &end,
                       const fs::path &log) {
  const SystemHandle output = openFile(log, FILE_APPEND_DATA, OPEN_ALWAYS);
  SystemHandle pipe = lend(handleOf(end.stream));
  const std::wstring line =
      L"worker" + std::wstring(pipeFlag) + std::to_wstring(pipe.get());
  child.job = own(::CreateJobObjectW(nullptr, nullptr));
  child.process =
      start({program,
             line,
             {lend(handleOf(openFile("NUL", GENERIC_READ))),
              lend(handleOf(output)), lend(handleOf(output)), std::move(pipe)},
             CREATE_NO_WINDOW},
            handleOf(child.job));
}

std::string Subprocess::stop() {
  DWORD status = 0;
  if (const SystemHandle process = std::move(child.process)) {
    ::TerminateProcess(handleOf(process), EXIT_FAILURE);
    ::TerminateJobObject(handleOf(child.job), EXIT_FAILURE);
    status = awaitEnd(process);
  }
  // The codes of exceptions have their highest bit set.
  std::array<char, 40> text;
  std::snprintf(text.data(), text.size(),
                status >> 31 != 0 ? "died of exception 0x%lX"
                                  : "exited with status %lu",
                status);
  return text.data();
}

void expectCrashes() {
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
}

void becomeProgram(const fs::path &program, char **) {
  endAs({runInPlace(program, {})});
}

std::optional<Ending> continueInChild() {
  const SharedPage &page = SharedPage::get();
  if (page.isInherited) {
    expectCrashes();
    return std::nullopt;
  }
  SystemHandle section = lend(handleOf(page.section));
  setEnvironmentVariable(pageVariable, std::to_string(section.get()));
  const DWORD status = runInPlace(fileOf(nullptr), std::move(section));
  return Ending{status, status != STATUS_CONTROL_C_EXIT};
}

void *sharedPage() { return SharedPage::get().start; }

void endAs(Ending ending) { std::exit(static_cast<int>(ending.status)); }

} // namespace tilewright
