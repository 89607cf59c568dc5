// tilewright compile: a model becomes a package with code for each target.

#include "compiler/Compiler.h"

#include "compiler/Examples/KernelExamples.h"
#include "compiler/Examples/SelfCheck.h"
#include "runtime/Package/PackageWriter.h"
#include "tools/ProgramMain.h"
#include "tools/tilewright-compiler/DeviceBinaries.h"
#include "tools/tilewright-compiler/ModelFlags.h"
#include "tools/tilewright-compiler/TargetFlags.h"
#include "tools/tilewright/Inputs.h"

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

GivenInputs readCheckInputs(const format::PackageT &table,
                            const std::vector<std::string> &archives) {
  GivenInputs given;
  for (const std::string &archive : archives) {
    command::Feed feed = command::readInputs(table.programs, {archive});
    if (!given.emplace(feed.program, std::move(feed.tensors)).second)
      throw Error(Fault::Usage,
                  archive + ": --check-inputs already has inputs of these "
                            "shapes; give one file for each set of shapes");
  }
  return given;
}

} // namespace

void compileCommand(const CompileOptions &options) {
  std::vector<ImportOptions> flags = readModelFlags(options.model);
  checkPackageOutput(options.output, options.model,
                     databasePath(options.database));
  std::vector<TargetRequest> targets = readTargetFlags(options);

  Workspace workspace;
  workspace.dumpFolder = options.dumpFolder;
  Draft draft = compileGraph(workspace, options.model.path, flags);
  if ((options.hasSelfCheck || !options.checkInputs.empty()) &&
      !addSelfCheck(workspace, draft, options.model.path,
                    readCheckInputs(draft.table, options.checkInputs)))
    report("warning",
           options.model.path +
               ": the answer to the self-check is all but zero, so it "
               "proves little; give inputs with --check-inputs");
  DatabaseReader database(databasePath(options.database));
  addTargets(workspace, draft.table, options.model.path, targets, database,
             options.candidates);
  if (!database.problem().empty())
    report("warning", database.problem());
  if (options.candidates > 0)
    addKernelExamples(workspace, draft.table);
  if (options.hasDeviceBinaries)
    addDeviceBinaries(draft.table, targets);
  draft.table.weightless = options.dropsWeights;
  writePackage(options.output, draft.table, draft.weights);
}

} // namespace tilewright
