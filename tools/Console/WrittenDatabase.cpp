// The shared database is only ever read.

#include "tools/Console/WrittenDatabase.h"

#include "runtime/Database/DatabaseReader.h"
#include "runtime/System/Files.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Process.h"
#include "tools/Console/ProgramMain.h"
#include "tuner/Database/Merge.h"

namespace tilewright {

std::filesystem::path databaseToWrite(const std::filesystem::path &named) {
  std::filesystem::path chosen =
      named.empty() ? environmentVariable("TILEWRIGHT_DB") : named.string();
  if (chosen.empty()) {
    if (defaultDatabasePath() != ownDatabasePath())
      tuner::mergeDatabases(std::vector{defaultDatabasePath()},
                            ownDatabasePath());
    return ownDatabasePath();
  }
  if (isOnNetwork(chosen))
    report("warning",
           chosen.string() +
               ": the database is on a network file system, where writers on "
               "several machines can corrupt it; give each machine its own, "
               "and then merge them");
  return chosen;
}

} // namespace tilewright
