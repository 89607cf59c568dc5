// A connection is a named pipe, since an anonymous one goes one way and cannot
// be waited for with a time limit.

#include "runtime/System/Connection.h"

#include "runtime/System/FileErrors.h"
#include "runtime/System/Windows/Win32.h"

#include <algorithm>

namespace tilewright {
namespace {

using namespace windows;

constexpr DWORD bufferBytes = 1 << 20;

/// `move` is WriteFile() or ReadFile().
template <typename Bytes>
bool transfer(HANDLE pipe, Bytes bytes, const Connection::Wait &wait,
              const auto &move) {
  const SystemHandle done = own(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
  if (!done)
    throw failure("cannot wait for a process");
  for (DWORD moved = 0; !bytes.empty(); bytes = bytes.subspan(moved)) {
    OVERLAPPED request = {.hEvent = handleOf(done)};
    const auto size =
        static_cast<DWORD>(std::min<std::size_t>(bytes.size(), bufferBytes));
    if (move(pipe, bytes.data(), size, nullptr, &request) == 0 &&
        ::GetLastError() != ERROR_IO_PENDING)
      return false;
    try {
      wait([&](int milliseconds) {
        return ::WaitForSingleObject(request.hEvent,
                                     static_cast<DWORD>(milliseconds)) ==
               WAIT_OBJECT_0;
      });
    } catch (...) {
      // The system must let go of the request and the bytes first.
      ::CancelIoEx(pipe, &request);
      ::GetOverlappedResult(pipe, &request, &moved, TRUE);
      throw;
    }
    if (::GetOverlappedResult(pipe, &request, &moved, TRUE) == 0)
      return false;
  }
  return true;
}

} // namespace

// The pipe takes one client. If another process gets there first, this fails.
std::pair<Connection, Connection> Connection::createPair() {
  const std::wstring name = LR"(\\.\pipe\)" + widen(uniqueName());
  SystemHandle server = own(::CreateNamedPipeW(
      name.c_str(),
      PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
      PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, bufferBytes, bufferBytes,
      0, nullptr));
  if (!server)
    throw failure("cannot connect to a process");
  SystemHandle client =
      own(::CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr,
                        OPEN_EXISTING, FILE_FLAG_OVERLAPPED, nullptr));
  if (!client)
    throw failure("cannot connect to a process");
  return {Connection(std::move(server)), Connection(std::move(client))};
}

bool Connection::send(std::span<const std::byte> bytes,
                      const Wait &wait) const {
  return transfer(handleOf(stream), bytes, wait, ::WriteFile);
}

bool Connection::receive(std::span<std::byte> bytes, const Wait &wait) const {
  return transfer(handleOf(stream), bytes, wait, ::ReadFile);
}

// A pipe has no event for it, and a peek succeeds while data is left. A write
// of nothing fails at once.
void Connection::awaitHangUp() const {
  constexpr DWORD pauseMilliseconds = 100;
  const SystemHandle done = own(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
  for (DWORD moved = 0;; ::Sleep(pauseMilliseconds)) {
    OVERLAPPED request = {.hEvent = handleOf(done)};
    if ((::WriteFile(handleOf(stream), "", 0, nullptr, &request) == 0 &&
         ::GetLastError() != ERROR_IO_PENDING) ||
        ::GetOverlappedResult(handleOf(stream), &request, &moved, TRUE) == 0)
      return;
  }
}

} // namespace tilewright
