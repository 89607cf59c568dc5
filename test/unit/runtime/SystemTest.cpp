// What both sides of the system layer must do alike.

#include "runtime/Host/Imports.h"
#include "runtime/System/HostCall.h"
#include "runtime/System/Locks.h"
#include "runtime/System/Paths.h"
#include "test/unit/Samples.h"

#include <cmath>

using namespace tilewright;
using namespace tilewright::test;
namespace fs = std::filesystem;

// In a template, GCC would drop the calling convention.
// NOLINTBEGIN(bugprone-macro-parentheses, performance-no-int-to-ptr)
#define IMPORT(name, Result, ...)                                              \
  reinterpret_cast<Result(TILEWRIGHT_HOST_CALL *)(__VA_ARGS__)>(               \
      host::findImport(name))

TEST_CASE("narrow text is UTF-8, in paths and in the environment") {
  const std::string name = "模型 é😀";
  CHECK(fs::path(name) == fs::path(u8"模型 é😀"));
  CHECK(fs::path(u8"模型 é😀").string() == name);
  const std::string value = name + std::string(1000, 'x');
  setEnvironmentVariable("TILEWRIGHT_TEST", value);
  CHECK(environmentVariable("TILEWRIGHT_TEST") == value);
  setEnvironmentVariable("TILEWRIGHT_TEST", "");
  CHECK(environmentVariable("TILEWRIGHT_TEST").empty());
}

TEST_CASE("a path may be long, and hold any script") {
  const TemporaryFolder folder;
  const fs::path deep =
      folder.path() / "模型 é" / std::string(200, 'a') / std::string(200, 'b');
  CHECK(isMissing(deep));
  createFolders(deep);
  CHECK(typeOfFile(deep) == fs::file_type::directory);
  writeFile(deep / "one", bytesOf("same"));
  writeFile(deep / "two", bytesOf("same"));
  CHECK(readFile(deep / "one") == bytesOf("same"));
  CHECK(isSameFile(deep / "one", deep / "." / "one"));
  CHECK_FALSE(isSameFile(deep / "one", deep / "two"));
  removeFile(deep / "one");
  CHECK(isMissing(deep / "one"));
  CHECK_FALSE(isSameFile(deep / "one", deep / "one"));

  removeFolder(folder.path() / "模型 é");
  CHECK(is_empty(folder.path()));
}

TEST_CASE(
    "a file is replaced while it is mapped, and its reader sees the old") {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "package";
  writeFile(path, bytesOf("old"));
  {
    const MappedFile old(path);
    writeFile(path, bytesOf("newer"));
    old.evict(old.bytes());
    CHECK(bytesOf(old.bytes()) == bytesOf("old"));
    CHECK(readFile(path) == bytesOf("newer"));
  }
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("a lock has one holder, who may ask for it again") {
  const TemporaryFolder folder;
  FileLock second(folder.path() / "lock");
  {
    FileLock first(folder.path() / "lock");
    CHECK(first.tryLock());
    CHECK(first.tryLock());
    CHECK_FALSE(second.tryLock());
    first.unlock();
    CHECK(second.tryLock());
    CHECK_FALSE(first.tryLock());
    second.unlock();
    CHECK(first.tryLock());
  }
  CHECK(second.tryLock());
  CHECK(FileLock(folder.path() / "absent/lock").tryLock());
}

TEST_CASE("a held file is told from one that was left behind") {
  const TemporaryFolder folder;
  {
    const HeldFile held(folder.path());
    CHECK_FALSE(HeldFile::isAbandoned(*fs::directory_iterator(folder.path())));
  }
  CHECK(is_empty(folder.path()));
  writeFile(folder.path() / "left", {});
  CHECK(HeldFile::isAbandoned(folder.path() / "left"));
}

TEST_CASE("imports take their arguments as host code passes them") {
  CHECK(IMPORT("ldexpf", float, float, int)(3, 4) == 48);
  CHECK(IMPORT("pow", double, double, double)(2, 10) == 1024);
  CHECK(IMPORT("roundevenf", float, float)(2.5) == 2);
  CHECK(IMPORT("asinh", double, double)(1e200) == Approx(461.2101657793691));
  CHECK(IMPORT("sin", double, double)(1e22) == Approx(-0.8522008497671888));
  float sine = 0;
  float cosine = 0;
  IMPORT("sincosf", void, float, float *, float *)(0.5, &sine, &cosine);
  CHECK(sine == Approx(0.4794255));
  CHECK(cosine == Approx(0.8775826));
  std::string text = "abcd";
  IMPORT("memmove", void *, void *, const void *, std::size_t)(&text[1],
                                                               text.data(), 2);
  CHECK(text == "aabd");
}
// NOLINTEND(bugprone-macro-parentheses, performance-no-int-to-ptr)
