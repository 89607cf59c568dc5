// tilewright compile: a model becomes a package with code for each target.

#include "compiler/Compiler.h"

#include "compiler/Checking/KernelExamples.h"
#include "runtime/Package/PackageWriter.h"
#include "tools/Console/Outputs.h"
#include "tools/Console/ProgramMain.h"
#include "tools/tilewright-compiler/DeviceBinaries.h"
#include "tools/tilewright-compiler/Drafting.h"
#include "tools/tilewright-compiler/ModelFlags.h"
#include "tools/tilewright-compiler/TargetFlags.h"

namespace tilewright {

using namespace mlir::tw;

namespace {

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
  std::filesystem::path records = databasePath(options.database);
  checkPackageOutput(options.output, options.model, records);
  std::vector<TargetRequest> targets = readTargetFlags(options);

  Workspace workspace;
  workspace.dumpFolder = options.dumpFolder;
  Draft draft =
      draftModel(workspace, options.model.path, flags, options.safety);
  // The model has named its side files by now.
  checkOutput(options.output);
  DatabaseReader database(records);
  addTargets(workspace, draft.table, options.model.path, targets, database,
             options.candidates);
  if (!database.problem().empty())
    report("warning", database.problem());
  if (options.candidates > 0)
    addKernelExamples(workspace, draft.table);
  if (options.hasDeviceBinaries)
    addDeviceBinaries(draft.table, targets);
  draft.table.weightless = options.dropsWeights;
  addSelfCheck(workspace, draft, options.model.path, options.safety);
  writePackage(options.output, draft.table, draft.weights);
}

} // namespace tilewright
