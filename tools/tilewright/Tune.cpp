// tilewright tune, without the compiler: times the candidates in a package.

#include "runtime/Base/Error.h"
#include "runtime/Base/InputFiles.h"
#include "runtime/Package/PackageWriter.h"
#include "tools/Console/Outputs.h"
#include "tools/tilewright/Commands.h"
#include "tuner/Contest/Candidates.h"

namespace tilewright::command {

void tune(const TuneOptions &options) {
  const tuner::TuningOptions tuning = readTuneFlags(options.run);
  if (!Package::looksLikePackage(MappedFile(options.package).bytes()))
    throw Error(
        Fault::Input,
        options.package +
            ": --candidates-only, or an install with no compiler, can tune "
            "only a package that was compiled with --candidates N");
  const Package package = Package::open(options.package);
  releaseInputFile(options.package);
  if (!options.run.output.empty())
    checkOutput(options.run.output, {tuning.database});
  const auto worker = tuner::startWorkerFor(package, options.run.device);
  showTuning(tuning, package.name(), worker->device(),
             [&](const tuner::TuningOptions &run) {
               return tuner::tuneCandidates(package, *worker, run);
             });
  if (options.run.output.empty())
    return;
  format::PackageT table = package.table();
  tuner::addWinners(table, worker->device(), tuning.database);
  writePackage(options.run.output, table, package.weights());
}

} // namespace tilewright::command
