// Every system call that the runtime makes: files, memory and shared libraries.
// A port to another system replaces this file.

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Cores.h"
#include "runtime/Base/Error.h"
#include "runtime/Base/ExecutableMemory.h"
#include "runtime/Base/Files.h"
#include "runtime/Base/HugePages.h"
#include "runtime/Base/InputFiles.h"
#include "runtime/Base/Process.h"
#include "runtime/Base/SharedLibrary.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <random>
#include <utility>

#include <array>
#include <atomic>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

constexpr const char *ownFiles = "/proc/self/fd/";

Error readError(const fs::path &path, int code) {
  return {Fault::Input, path.string() + ": cannot read the file (" +
                            std::generic_category().message(code) +
                            "); check the path"};
}

Error writeError(const fs::path &path, int code) {
  return {Fault::Input, path.string() + ": cannot write the file (" +
                            std::generic_category().message(code) +
                            "); choose another path"};
}

std::uintptr_t addressOf(const void *pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

std::string uniqueName() {
  return "tilewright-" + std::to_string(::getpid()) + "-" +
         std::to_string(std::random_device()());
}

/// Makes the default what `choose` makes of it, and returns what it was.
std::size_t changeStackSize(const auto &choose) {
  pthread_attr_t defaults;
  std::size_t bytes = 0;
  ::pthread_getattr_default_np(&defaults);
  ::pthread_attr_getstacksize(&defaults, &bytes);
  ::pthread_attr_setstacksize(&defaults, choose(bytes));
  ::pthread_setattr_default_np(&defaults);
  ::pthread_attr_destroy(&defaults);
  return bytes;
}

std::span<std::byte> mapZeros(std::size_t size) {
  void *start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    throw std::bad_alloc();
  return {static_cast<std::byte *>(start), size};
}

} // namespace

MappedFile::MappedFile(const fs::path &path) {
  // O_NONBLOCK keeps a pipe with no writer from hanging the call.
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    throw readError(path, errno);
  struct stat status = {};
  const bool regular = ::fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  const auto size = static_cast<std::size_t>(status.st_size);
  void *start = regular && size > 0
                    ? ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0)
                    : nullptr;
  const int code = errno;
  ::close(file);
  if (!regular)
    throw Error(Fault::Input,
                path.string() + ": is not a regular file; check the path");
  if (start == MAP_FAILED)
    throw readError(path, code);
  mapping = {static_cast<const std::byte *>(start), size};
  noteInputFile(path);
}

MappedFile::~MappedFile() {
  if (!mapping.empty())
    ::munmap(const_cast<std::byte *>(mapping.data()), mapping.size());
}

MappedFile::MappedFile(MappedFile &&other) noexcept
    : mapping(std::exchange(other.mapping, {})) {}

MappedFile &MappedFile::operator=(MappedFile &&other) noexcept {
  std::swap(mapping, other.mapping);
  return *this;
}

void MappedFile::evict(std::span<const std::byte> part) const {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const auto offset = static_cast<std::size_t>(part.data() - mapping.data());
  const std::size_t start = offset / page * page;
  ::madvise(const_cast<std::byte *>(mapping.data()) + start,
            offset + part.size() - start, MADV_DONTNEED);
}

AtomicFile::AtomicFile(fs::path path) : name(std::move(path)) {
  refuseToReplaceInput(name);
  std::error_code error;
  destination = fs::weakly_canonical(name, error);
  if (error || destination.empty())
    throw writeError(name, error ? error.value() : ENOENT);

  const fs::file_status status = fs::status(destination, error);
  if (fs::is_character_file(status)) {
    descriptor = ::open(destination.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (fs::is_directory(status) || !destination.has_filename()) {
    throw writeError(name, EISDIR);
  } else if (fs::is_other(status)) {
    throw writeError(name, ENOTSUP);
  } else {
    temporary = destination.parent_path() / ("." + uniqueName());
    // With no name until it is whole, a killed writer leaves nothing behind.
    if (::access(ownFiles, X_OK) == 0)
      descriptor = ::open(destination.parent_path().empty()
                              ? "."
                              : destination.parent_path().c_str(),
                          O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    isNameless = descriptor >= 0;
    if (!isNameless)
      descriptor = ::open(temporary.c_str(),
                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor < 0)
    throw writeError(name, errno);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor);
  if (!temporary.empty())
    ::unlink(temporary.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0)
      bytes = bytes.subspan(static_cast<std::size_t>(written));
    else if (errno != EINTR)
      throw writeError(name, errno);
  }
}

void AtomicFile::commit() {
  if (temporary.empty())
    return;
  const std::string open = ownFiles + std::to_string(descriptor);
  if (::fdatasync(descriptor) != 0 ||
      (isNameless && ::linkat(AT_FDCWD, open.c_str(), AT_FDCWD,
                              temporary.c_str(), AT_SYMLINK_FOLLOW) != 0) ||
      ::rename(temporary.c_str(), destination.c_str()) != 0)
    throw writeError(name, errno);
  temporary.clear();
}

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  std::string pattern = (error ? "/tmp" : parent) / "tilewright-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr)
    throw Error(Fault::Input, pattern + ": cannot create a temporary folder; "
                                        "set TMPDIR to a writable one");
  folder = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!origin.isInChild())
    fs::remove_all(folder, ignored);
}

// The file gets its name only once it is locked.
HeldFile::HeldFile(const fs::path &folder) : name(folder / uniqueName()) {
  const fs::path hidden = folder / ("." + name.filename().string());
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  descriptor = ::open(hidden.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (::flock(descriptor, LOCK_EX) == 0)
    fs::rename(hidden, name, ignored);
  fs::remove(hidden, ignored);
}

HeldFile::~HeldFile() {
  ::unlink(name.c_str());
  ::close(descriptor);
}

bool HeldFile::isAbandoned(const fs::path &path) {
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool isFree = ::flock(file, LOCK_SH | LOCK_NB) == 0;
  ::close(file);
  // Its holder may have just finished.
  return isFree && !path.filename().string().starts_with('.') &&
         ::access(path.c_str(), F_OK) == 0;
}

bool isOnNetwork(const fs::path &path) {
  // NFS, CIFS, SMB2, Lustre, GPFS, Ceph, BeeGFS and AFS.
  constexpr auto types = std::to_array<std::uint32_t>(
      {0x6969, 0xff534d42, 0xfe534d42, 0x0bd00bd0, 0x47504653, 0x00c36400,
       0x19830326, 0x5346414f});
  struct statfs status{};
  fs::path nearest = absolute(path);
  while (::statfs(nearest.c_str(), &status) != 0 && nearest.has_relative_path())
    nearest = nearest.parent_path();
  return std::ranges::count(types, static_cast<std::uint32_t>(status.f_type)) >
         0;
}

void checkWritable(const fs::path &path) { const AtomicFile probe(path); }

fs::path programFolder() {
  return fs::read_symlink("/proc/self/exe").parent_path();
}

fs::path libraryFolder() {
  static constexpr char marker = 0;
  Dl_info library = {};
  if (::dladdr(&marker, &library) == 0)
    return {};
  std::error_code ignored;
  return fs::canonical(library.dli_fname, ignored).parent_path();
}

ExecutableMemory::ExecutableMemory(std::span<const std::byte> code)
    : mapping(mapZeros(std::max<std::size_t>(code.size(), 1))) {
  std::ranges::copy(code, mapping.begin());
  auto *start = reinterpret_cast<char *>(mapping.data());
  __builtin___clear_cache(start, start + mapping.size());
  if (::mprotect(start, mapping.size(), PROT_READ | PROT_EXEC) == 0)
    return;
  const std::string reason = std::generic_category().message(errno);
  ::munmap(start, mapping.size());
  throw Error(Fault::Device,
              "the system forbids running code from memory (" + reason +
                  "); allow it for this program or choose another device");
}

ExecutableMemory::~ExecutableMemory() {
  ::munmap(mapping.data(), mapping.size());
}

// The spare page lets data() start on a page boundary.
HugePages::HugePages(std::size_t bytes)
    : mapping(mapZeros(alignUp(bytes, pageBytes) + pageBytes)) {
  ::madvise(data(), bytes - bytes % pageBytes, MADV_HUGEPAGE);
}

HugePages::~HugePages() { ::munmap(mapping.data(), mapping.size()); }

std::byte *HugePages::data() const {
  const std::uintptr_t start = addressOf(mapping.data());
  return mapping.data() + (alignUp(start, pageBytes) - start);
}

std::vector<unsigned> allowedCores() {
  cpu_set_t allowed;
  std::vector<unsigned> cores;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    for (unsigned core = 0; core < CPU_SETSIZE; ++core)
      if (CPU_ISSET(core, &allowed))
        cores.push_back(core);
  return cores;
}

unsigned usableCoreCount() {
  const auto cores = static_cast<unsigned>(allowedCores().size());
  std::uint64_t allowed = 0;
  std::uint64_t period = 0;
  // With no limit, the first word is "max".
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> allowed >> period) ||
      period == 0)
    return cores;
  return static_cast<unsigned>(std::min<std::uint64_t>(
      std::max<std::uint64_t>(allowed / period, 1), cores));
}

void pinThisThread(unsigned core) {
  cpu_set_t only = {};
  CPU_SET(core, &only);
  ::sched_setaffinity(0, sizeof only, &only);
}

unsigned ForkWatch::countForks() {
  static std::atomic<unsigned> count = 0;
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

LeastStack::LeastStack(std::size_t bytes)
    : usual(changeStackSize(
          [&](std::size_t now) { return std::max(now, bytes); })) {}

LeastStack::~LeastStack() {
  changeStackSize([this](std::size_t) { return usual; });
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

std::optional<SharedLibrary> SharedLibrary::open(const char *name) {
  if (void *handle = ::dlopen(name, RTLD_NOW | RTLD_LOCAL))
    return SharedLibrary(handle);
  return std::nullopt;
}

void *SharedLibrary::symbol(const char *name) const {
  // A tool such as Oclgrind takes a library's place by being preloaded.
  void *preloaded = ::dlsym(RTLD_DEFAULT, name);
  return preloaded != nullptr ? preloaded : ::dlsym(handle, name);
}

} // namespace tilewright
