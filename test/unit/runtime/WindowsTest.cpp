// What only Windows has: extended names, drives, and stacks that grow by pages.

#include "runtime/Host/HostDevice.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Windows/Win32.h"
#include "test/unit/Samples.h"

#include <thread>

using namespace tilewright;
using namespace tilewright::test;

namespace {

constexpr std::size_t pageBytes = 4096;

NT_TIB &thisThread() {
  NT_TIB *block = nullptr;
  asm("movq %%gs:%c1, %0" : "=r"(block) : "i"(offsetof(NT_TIB, Self)));
  return *block;
}

/// Wine commits a whole stack at once. This leaves it as Windows starts one:
/// a few pages, a guard page, and below that only reserved addresses.
void shrinkStack() {
  ULONG_PTR bottom = 0;
  ULONG_PTR top = 0;
  ::GetCurrentThreadStackLimits(&bottom, &top);
  char *limit = static_cast<char *>(thisThread().StackBase) - (8 * pageBytes);
  char *guard = limit - pageBytes;
  const std::size_t below = top - bottom - (9 * pageBytes);
  ::VirtualFree(guard - below, below, MEM_DECOMMIT);
  ::VirtualAlloc(guard, pageBytes, MEM_COMMIT, PAGE_READWRITE | PAGE_GUARD);
  thisThread().StackLimit = limit;
}

bool isDeepPageUsable() {
  const char *address = static_cast<char *>(thisThread().StackBase) - 200'000;
  MEMORY_BASIC_INFORMATION page = {};
  ::VirtualQuery(address, &page, sizeof page);
  return page.State == MEM_COMMIT && page.Protect == PAGE_READWRITE;
}

TILEWRIGHT_HOST_CALL void probeStack(std::byte *const *arrays, std::uint64_t,
                                     std::byte *) {
  *reinterpret_cast<bool *>(arrays[0]) = isDeepPageUsable();
}

} // namespace

TEST_CASE("every kind of path gets a name of any length") {
  using windows::extendedName;
  CHECK(extendedName("C:/a/../b") == LR"(\\?\C:\b)");
  CHECK(extendedName(R"(\\server\share\b)") == LR"(\\?\UNC\server\share\b)");
  CHECK(extendedName(R"(\\?\C:\b)") == LR"(\\?\C:\b)");
  CHECK(extendedName("b") ==
        LR"(\\?\)" + (std::filesystem::current_path() / "b").native());
  CHECK(isOnNetwork(R"(\\server\share\b)"));
  CHECK_FALSE(isOnNetwork("C:/b"));
}

TEST_CASE("an atomic file writes to the null device") {
  writeFile("NUL", bytesOf("nothing"));
  CHECK(typeOfFile("NUL") == std::filesystem::file_type::character);
}

TEST_CASE("host code may have a frame that skips the guard page") {
  const auto device = host::findDevice().open();
  bool before = true;
  bool after = false;
  host::HostDispatch kernel;
  kernel.entry = probeStack;
  kernel.arrays = {reinterpret_cast<std::byte *>(&after)};
  kernel.tasks = 1;
  std::thread([&] {
    shrinkStack();
    before = isDeepPageUsable();
    device->createQueue(Profiling::Off)->launch(kernel);
  }).join();
  CHECK_FALSE(before);
  CHECK(after);
}

TEST_CASE("files that are yet to be written are compared without case") {
  const TemporaryFolder folder;
  CHECK(isSamePlace(folder.path() / "new/é.db", folder.path() / "NEW/É.DB"));
  CHECK_FALSE(isSamePlace(folder.path() / "é.db", folder.path() / "e.db"));
}
