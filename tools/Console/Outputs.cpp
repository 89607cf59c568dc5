// No output is a database, so one in its place is always a slip of the hand.

#include "tools/Console/Outputs.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/Files.h"

#include <fstream>

namespace tilewright {
namespace {

namespace fs = std::filesystem;

bool holdsDatabase(const fs::path &path) {
  std::error_code ignored;
  std::string start(sizeof "SQLite format 3" - 1, ' ');
  if (fs::is_regular_file(path, ignored))
    std::ifstream(path).read(start.data(), std::ssize(start));
  return start == "SQLite format 3";
}

bool isSameFile(const fs::path &a, const fs::path &b) {
  std::error_code ignored;
  const auto resolved = [&](const fs::path &path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return !resolved(a).empty() && resolved(a) == resolved(b);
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
    if (isSameFile(output, used))
      refuse("a file that this command uses");
  checkWritable(output);
}

} // namespace tilewright
