// Memory for code and for large buffers, and shared libraries, for POSIX.

#include "runtime/Base/Arithmetic.h"
#include "runtime/System/ExecutableMemory.h"
#include "runtime/System/HostCall.h"
#include "runtime/System/HugePages.h"
#include "runtime/System/Posix/Kernel.h"
#include "runtime/System/SharedLibrary.h"

#include <algorithm>
#include <cerrno>

#include <dlfcn.h>
#include <sys/mman.h>

namespace tilewright {
namespace {

std::span<std::byte> mapZeros(std::size_t size) {
  void *start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    throw std::bad_alloc();
  return {static_cast<std::byte *>(start), size};
}

#if defined(__APPLE__)
// An application may bring MoltenVK without the loader.
constexpr auto openCLNames = {
    "/System/Library/Frameworks/OpenCL.framework/OpenCL"};
constexpr auto vulkanNames = {"libvulkan.1.dylib",
                              "/usr/local/lib/libvulkan.1.dylib",
                              "libMoltenVK.dylib"};
#elif defined(__ANDROID__)
constexpr auto openCLNames = {"libOpenCL.so"};
constexpr auto vulkanNames = {"libvulkan.so"};
#else
constexpr auto openCLNames = {"libOpenCL.so.1"};
constexpr auto vulkanNames = {"libvulkan.so.1"};
#endif

void *openFirst(std::initializer_list<const char *> names) {
  for (const char *name : names)
    if (void *handle = ::dlopen(name, RTLD_NOW | RTLD_LOCAL))
      return handle;
  return nullptr;
}

} // namespace

ExecutableMemory::ExecutableMemory(std::span<const std::byte> code)
    : mapping(mapZeros(std::max<std::size_t>(code.size(), 1))) {
  std::ranges::copy(code, mapping.begin());
  auto *start = reinterpret_cast<char *>(mapping.data());
  __builtin___clear_cache(start, start + mapping.size());
  if (::mprotect(start, mapping.size(), PROT_READ | PROT_EXEC) == 0)
    return;
  const std::string reason = posix::describe(errno);
  ::munmap(start, mapping.size());
  throw refusal(reason);
}

ExecutableMemory::~ExecutableMemory() {
  ::munmap(mapping.data(), mapping.size());
}

// The spare page lets data() start on a page boundary.
HugePages::HugePages(std::size_t bytes)
    : mapping(mapZeros(alignUp(bytes, pageBytes) + pageBytes)) {
  posix::askForHugePages({data(), bytes - bytes % pageBytes});
}

HugePages::~HugePages() { ::munmap(mapping.data(), mapping.size()); }

std::byte *HugePages::data() const {
  const auto start = reinterpret_cast<std::uintptr_t>(mapping.data());
  return mapping.data() + (alignUp(start, pageBytes) - start);
}

void prepareStackForHostCode() {}

SharedLibrary SharedLibrary::openCLLoader() {
  return SharedLibrary(openFirst(openCLNames));
}

SharedLibrary SharedLibrary::vulkanLoader() {
  return SharedLibrary(openFirst(vulkanNames));
}

void *SharedLibrary::symbol(const char *name) const {
  return ::dlsym(handle, name);
}

void *SharedLibrary::overridableSymbol(const char *name) const {
  void *preloaded = ::dlsym(RTLD_DEFAULT, name);
  return preloaded != nullptr ? preloaded : symbol(name);
}

} // namespace tilewright
