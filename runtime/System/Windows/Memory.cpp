// Memory for code and for large buffers, and shared libraries, for Windows.

#include "runtime/System/ExecutableMemory.h"
#include "runtime/System/HostCall.h"
#include "runtime/System/HugePages.h"
#include "runtime/System/SharedLibrary.h"
#include "runtime/System/Windows/Win32.h"

#include <algorithm>
#include <bit>

namespace tilewright {
namespace {

std::span<std::byte> mapZeros(std::size_t size) {
  size = std::max<std::size_t>(size, 1);
  void *start =
      ::VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr)
    throw std::bad_alloc();
  return {static_cast<std::byte *>(start), size};
}

/// From the application's folder or the system's, and never the current one.
void *openLibrary(const wchar_t *name) {
  return ::LoadLibraryExW(name, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

} // namespace

ExecutableMemory::ExecutableMemory(std::span<const std::byte> code)
    : mapping(mapZeros(code.size())) {
  std::ranges::copy(code, mapping.begin());
  if (DWORD before = 0; ::VirtualProtect(mapping.data(), mapping.size(),
                                         PAGE_EXECUTE_READ, &before) == 0) {
    const std::string reason = windows::describe();
    ::VirtualFree(mapping.data(), 0, MEM_RELEASE);
    throw refusal(reason);
  }
  ::FlushInstructionCache(::GetCurrentProcess(), mapping.data(),
                          mapping.size());
}

ExecutableMemory::~ExecutableMemory() {
  ::VirtualFree(mapping.data(), 0, MEM_RELEASE);
}

// Large pages need a privilege that users do not have.
HugePages::HugePages(std::size_t bytes) : mapping(mapZeros(bytes)) {}
HugePages::~HugePages() { ::VirtualFree(mapping.data(), 0, MEM_RELEASE); }
std::byte *HugePages::data() const { return mapping.data(); }

// StackLimit is the lowest page that has been touched, so after a thread's
// first call this is one comparison.
void prepareStackForHostCode() {
  // A kernel's arrays of over 1 KiB are in its workspace, so this is ample.
  constexpr std::uintptr_t frameBytes = std::uintptr_t{256} << 10;
  // The system needs the last pages to report an overflow.
  constexpr std::uintptr_t reserveBytes = std::uintptr_t{32} << 10;
  constexpr std::uintptr_t pageBytes = 4096;
  const auto here =
      reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  std::uintptr_t touched = 0;
  asm volatile("movq %%gs:%c1, %0"
               : "=r"(touched)
               : "i"(offsetof(NT_TIB, StackLimit)));
  if (touched + frameBytes <= here)
    return;
  ULONG_PTR bottom = 0;
  ULONG_PTR top = 0;
  ::GetCurrentThreadStackLimits(&bottom, &top);
  for (; touched + frameBytes > here && touched > bottom + reserveBytes;
       touched -= pageBytes)
    std::ignore = char{*std::bit_cast<volatile char *>(touched - pageBytes)};
}

SharedLibrary SharedLibrary::openCLLoader() {
  return SharedLibrary(openLibrary(L"OpenCL.dll"));
}

SharedLibrary SharedLibrary::vulkanLoader() {
  return SharedLibrary(openLibrary(L"vulkan-1.dll"));
}

void *SharedLibrary::symbol(const char *name) const {
  return reinterpret_cast<void *>(
      ::GetProcAddress(static_cast<HMODULE>(handle), name));
}

void *SharedLibrary::overridableSymbol(const char *name) const {
  return symbol(name);
}

} // namespace tilewright
