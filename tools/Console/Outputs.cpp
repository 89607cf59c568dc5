// No output is a database, so one in its place is always a slip of the hand.

#include "tools/Console/Outputs.h"

#include "runtime/Base/Error.h"
#include "runtime/System/Files.h"
#include "runtime/System/Paths.h"

#include <fstream>

namespace tilewright {
namespace {

namespace fs = std::filesystem;

bool holdsDatabase(const fs::path &path) {
  std::string start(sizeof "SQLite format 3" - 1, ' ');
  if (typeOfFile(path) == fs::file_type::regular)
    std::ifstream(fullName(path), std::ios::binary)
        .read(start.data(), std::ssize(start));
  return start == "SQLite format 3";
}

} // namespace

void checkOutput(const fs::path &output, std::initializer_list<fs::path> uses) {
  const auto refuse = [&](const std::string &what) {
    throw Error(Fault::Usage, output.string() + ": the output would replace " +
                                  what + "; name another output");
  };
  if (holdsDatabase(output))
    refuse("a database");
  for (const fs::path &used : uses)
    if (isSamePlace(output, used))
      refuse("a file that this command uses");
  checkWritable(output);
}

} // namespace tilewright
