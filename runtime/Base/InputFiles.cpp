// Files are compared by identity, which sees through links.

#include "runtime/Base/InputFiles.h"

#include "runtime/Base/Error.h"
#include "runtime/System/Paths.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>

namespace fs = std::filesystem;

namespace tilewright {
namespace {

struct Inputs {
  std::mutex mutex;
  std::optional<std::set<fs::path>> paths;
};

Inputs &inputs() {
  static Inputs all;
  return all;
}

auto isSameAs(const fs::path &path) {
  return [&path](const fs::path &other) { return isSameFile(path, other); };
}

} // namespace

void protectInputFiles() { inputs().paths.emplace(); }

void noteInputFile(const fs::path &path) {
  const std::scoped_lock lock(inputs().mutex);
  if (auto &paths = inputs().paths)
    paths->insert(path);
}

void releaseInputFile(const fs::path &path) {
  const std::scoped_lock lock(inputs().mutex);
  if (auto &paths = inputs().paths)
    std::erase_if(*paths, isSameAs(path));
}

void refuseToReplaceInput(const fs::path &path) {
  const std::scoped_lock lock(inputs().mutex);
  if (const auto &paths = inputs().paths;
      paths && std::ranges::any_of(*paths, isSameAs(path)))
    throw Error(Fault::Usage, path.string() +
                                  ": the output would replace a file that this "
                                  "command uses; name another output");
}

} // namespace tilewright
