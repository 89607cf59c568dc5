// Files appear whole or not at all, and the XDG folders are found.

#include "runtime/Database/DatabaseReader.h"
#include "runtime/System/Process.h"
#include "test/unit/Samples.h"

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

TEST_CASE("paths that cannot be read or written are named") {
  const TemporaryFolder folder;

  const fs::path path = folder.path() / GENERATE("", "absent/file");
  CHECK_THAT(messageOf(Fault::Input, [&] { checkWritable(path); }),
             ContainsSubstring(path.string()));
  CHECK_THAT(messageOf(Fault::Input, [&] { readFile(path); }),
             ContainsSubstring(path.string()));
}

TEST_CASE("the default database follows the environment") {
  const fs::path data = environmentVariable("XDG_DATA_HOME");
  CHECK(defaultDatabasePath() == data / "tilewright/tuning.db");
  setEnvironmentVariable("TILEWRIGHT_DB", "mine.db");
  CHECK(defaultDatabasePath() == "mine.db");
  setEnvironmentVariable("TILEWRIGHT_DB", "");
}
