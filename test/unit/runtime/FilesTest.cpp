// Files appear whole or not at all, and the XDG folders are found.

#include "runtime/Base/Environment.h"
#include "runtime/Database/DatabaseReader.h"
#include "test/unit/Samples.h"

#include <sys/stat.h>

using namespace tilewright;
using namespace tilewright::test;
namespace fs = std::filesystem;

TEST_CASE("an atomic file replaces the old one only when committed") {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "out";
  writeFile(path, bytesOf("old"));
  AtomicFile(path).write(bytesOf("abandoned"));
  checkWritable(path);
  CHECK(readFile(path) == bytesOf("old"));
  writeFile(path, bytesOf("new"));
  CHECK(readFile(path) == bytesOf("new"));
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("an atomic file writes through a link, and does not replace it") {
  const TemporaryFolder folder;
  writeFile(folder.path() / "real", bytesOf("old"));
  fs::create_symlink("real", folder.path() / "link");
  writeFile(folder.path() / "link", bytesOf("new"));
  CHECK(readFile(folder.path() / "real") == bytesOf("new"));
}

TEST_CASE("paths that cannot be read or written are named") {
  const TemporaryFolder folder;
  REQUIRE(::mkfifo((folder.path() / "pipe").c_str(), 0600) == 0);
  const fs::path path = folder.path() / GENERATE("", "absent/file", "pipe");
  CHECK_THAT(messageOf(Fault::Input, [&] { checkWritable(path); }),
             ContainsSubstring(path));
  CHECK_THAT(messageOf(Fault::Input, [&] { readFile(path); }),
             ContainsSubstring(path));
}

TEST_CASE("the default database follows the environment") {
  const fs::path data = environmentVariable("XDG_DATA_HOME");
  CHECK(defaultDatabasePath() == data / "tilewright/tuning.db");
  ::setenv("TILEWRIGHT_DB", "mine.db", 1);
  CHECK(defaultDatabasePath() == "mine.db");
  ::unsetenv("TILEWRIGHT_DB");
}
