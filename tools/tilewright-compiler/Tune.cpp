// tilewright tune: searches the kernels of a model or a package on one device.

#include "runtime/Database/Schema.h"
#include "runtime/Package/Package.h"
#include "runtime/Package/PackageWriter.h"
#include "tools/tilewright-compiler/ModelFlags.h"
#include "tools/tilewright-compiler/TargetFlags.h"
#include "tuner/Search/KernelSearch.h"

namespace tilewright {

using namespace mlir::tw;

namespace {

/// The draft's weights point into `package`.
Draft draftOf(const Package &package, const ModelFlags &flags) {
  if (!flags.shapes.empty() || !flags.dims.empty() ||
      !flags.constants.empty() || !flags.stops.empty() ||
      flags.precision == "f16")
    throw Error(
        Fault::Usage,
        flags.path +
            ": a package's shapes and types are fixed; leave out --shape, "
            "--dim, --const, --stop-at and --precision, or tune the model");
  return {package.table(), package.weights()};
}

tuner::SearchOptions searchOptionsOf(const TuneOptions &options) {
  using enum tuner::StrategyKind;
  return {options.strategy == "random"       ? Random
          : options.strategy == "exhaustive" ? Exhaustive
                                             : Learned,
          options.seed, options.isBlind, options.auditions};
}

} // namespace

void tuneCommand(const TuneOptions &options) {
  std::vector<ImportOptions> flags = readModelFlags(options.model);
  tuner::TuningOptions tuning = readTuneFlags(options.run);
  const std::string &path = options.model.path;
  const std::string &output = options.run.output;
  if (!output.empty())
    checkPackageOutput(output, options.model, tuning.database);

  Workspace workspace;
  std::optional<Package> package;
  if (Package::looksLikePackage(MappedFile(path).bytes()))
    package = Package::open(path);
  Draft draft = package ? draftOf(*package, options.model)
                        : compileGraph(workspace, path, flags);
  tuner::Worker worker(options.run.device);
  Profile profile = withFamily(profileOf(worker.device()), options.family);
  showTuning(tuning, path, worker.device(),
             [&](const tuner::TuningOptions &run) {
               return searchSchedules(workspace, draft.table, profile, worker,
                                      run, searchOptionsOf(options));
             });
  if (output.empty())
    return;

  DatabaseReader database(tuning.database, lockPatience);
  std::vector<TargetRequest> targets{{profile}};
  if (!package)
    llvm::append_range(targets, usualRequests(*builtInProfile("generic-gpu")));
  addTargets(workspace, draft.table, path, targets, database);
  if (!database.isOpen())
    throw Error(Fault::Input, database.problem());
  writePackage(output, draft.table, draft.weights);
}

} // namespace tilewright
