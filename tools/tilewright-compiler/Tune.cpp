// tilewright tune: searches the kernels of a model or a package on one device.

#include "runtime/Base/InputFiles.h"
#include "runtime/Database/Schema.h"
#include "runtime/Package/Package.h"
#include "runtime/Package/PackageWriter.h"
#include "tools/Console/Outputs.h"
#include "tools/tilewright-compiler/Drafting.h"
#include "tools/tilewright-compiler/ModelFlags.h"
#include "tools/tilewright-compiler/TargetFlags.h"
#include "tuner/Contest/Candidates.h"
#include "tuner/Search/KernelSearch.h"

namespace tilewright {

using namespace mlir::tw;

namespace {

/// The draft's weights point into `package`.
Draft draftOf(const Package &package, const TuneOptions &options) {
  const ModelFlags &flags = options.model;
  if (const SafetyFlags &safety = options.safety;
      safety.dropsHost || safety.dropsSelfCheck || safety.demandsSelfCheck ||
      !safety.checkInputs.empty())
    throw Error(Fault::Usage,
                flags.path +
                    ": a package keeps its host code and its self-check; "
                    "leave out the flags for those, or tune the model");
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

/// With no device named, the best that takes one of these is tuned: the one
/// that will run a package, and one with a driver for a GPU's schedules.
std::vector<format::CodeFormat> formatsToRun(const format::PackageT &table,
                                             const std::string &family) {
  if (family.starts_with("gpu"))
    return {format::CodeFormat::OpenCLC, format::CodeFormat::VulkanSpirv};
  return tuner::formatsOf(table);
}

tuner::SearchOptions searchOptionsOf(const TuneOptions &options) {
  using enum tuner::StrategyKind;
  return {options.strategy == "random"       ? Random
          : options.strategy == "exhaustive" ? Exhaustive
          : options.strategy == "coverage"   ? Coverage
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
  if (Package::looksLikePackage(MappedFile(path).bytes())) {
    package = Package::open(path);
    releaseInputFile(path);
  }
  Draft draft = package ? draftOf(*package, options)
                        : draftModel(workspace, path, flags, options.safety);
  // The model has named its side files by now.
  if (!output.empty())
    checkOutput(output);
  tuning.weights = draft.weights;
  tuner::Worker worker(options.run.device,
                       {.formats = formatsToRun(draft.table, options.family)});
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
  if (!package && !options.safety.dropsHost)
    for (const Profile &host : portableHosts())
      targets.push_back({host});
  addTargets(workspace, draft.table, path, targets, database);
  if (!database.isOpen())
    throw Error(Fault::Input, database.problem());
  if (!package)
    addSelfCheck(workspace, draft, path, options.safety);
  writePackage(output, draft.table, draft.weights);
}

} // namespace tilewright
