// tilewright compile: a model becomes a package with code for each target.

#include "compiler/Compiler.h"
#include "runtime/Base/Environment.h"
#include "runtime/Package/PackageWriter.h"
#include "tools/ProgramMain.h"
#include "tools/tilewright-compiler/ModelFlags.h"
#include "tuner/Measure/Worker.h"

namespace tilewright {

using namespace mlir::tw;

namespace {

Profile resolveTarget(const std::string &target) {
  if (std::optional<Profile> profile = builtInProfile(target))
    return *profile;
  return profileOf(tuner::Worker(target).device());
}

/// A machine with no device can still compile, unless the user named one.
std::vector<Profile> defaultTargets() {
  std::vector<Profile> profiles;
  try {
    profiles.push_back(resolveTarget(""));
  } catch (const Error &) {
    if (!environmentVariable("TILEWRIGHT_DEVICE").empty())
      throw;
    report("note",
           "no device was found, so the package is for generic-gpu alone");
  }
  profiles.push_back(resolveTarget("generic-gpu"));
  return profiles;
}

std::filesystem::path databasePath(const std::string &flag) {
  if (flag.empty())
    return defaultDatabasePath();
  if (flag == "none")
    return {};
  if (std::error_code unreadable; !std::filesystem::exists(flag, unreadable))
    report("warning",
           flag + ": no such tuning database; using default schedules");
  return flag;
}

} // namespace

void compileCommand(const CompileOptions &options) {
  std::vector<ImportOptions> flags = readModelFlags(options.model);
  checkOutput(options.output, options.model);
  std::vector<Profile> profiles;
  profiles.reserve(options.targets.size());
  for (const std::string &target : options.targets)
    profiles.push_back(resolveTarget(target));

  Workspace workspace;
  workspace.dumpFolder = options.dumpFolder;
  Draft draft = compileGraph(workspace, options.model.path, flags);
  DatabaseReader database(databasePath(options.database));
  for (const Profile &profile : profiles.empty() ? defaultTargets() : profiles)
    addTarget(workspace, draft.table, profile, database);
  if (!database.problem().empty())
    report("warning", database.problem());
  writePackage(options.output, draft.table, draft.weights);
}

} // namespace tilewright
