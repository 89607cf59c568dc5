// What POSIX leaves to each kernel. Linux.cpp, which serves Android too, and
// Darwin.cpp define these, and the few public functions of that kind.

#pragma once

#include "runtime/System/Handle.h"

#include <filesystem>
#include <span>
#include <string>
#include <system_error>

namespace tilewright::posix {

inline int descriptorOf(const SystemHandle &handle) {
  return static_cast<int>(handle.get());
}

inline std::string describe(int code) {
  return std::generic_category().message(code);
}

/// A new file in `folder` that has no name; none where there are no such files.
SystemHandle createNamelessFile(const std::filesystem::path &folder);
bool giveName(const SystemHandle &file, const std::filesystem::path &name);

void askForHugePages(std::span<std::byte> memory);

/// Two connected sockets, which the programs that this one starts do not
/// inherit. False if there are none to be had.
bool createSockets(std::span<int, 2> ends);
/// The event of poll() that a peer's closing raises, and its data does not.
extern const short hangUpEvent;

/// In a new fork. Not every kernel can do it.
void dieWithParent();

} // namespace tilewright::posix
