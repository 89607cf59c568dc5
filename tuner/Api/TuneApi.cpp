// The functions of tilewright_tune.h.

#include "runtime/Api/Boundary.h"
#include "runtime/System/Paths.h"
#include "tuner/Contest/Candidates.h"
#include "tuner/include/tilewright_tune.h"

using namespace tilewright;
using namespace tilewright::api;

namespace {

constexpr double defaultBudgetSeconds = 30;

std::filesystem::path findWorker() {
  for (const std::filesystem::path &folder : foldersOfHelpers()) {
    std::filesystem::path path = folder / programFile("tilewright-worker");
    if (typeOfFile(path) == std::filesystem::file_type::regular)
      return path;
  }
  throw Error(Fault::Input, "tilewright-worker is not installed beside the "
                            "library; name it in worker_path");
}

void tune(const Package &package, const tw_tune_options *given) {
  const tw_tune_options options = readOptions(required(given, "options"));
  if (!(options.budget_seconds >= 0))
    throw Error(Fault::Usage, "'budget_seconds' must not be negative");
  const double budget = options.budget_seconds > 0 ? options.budget_seconds
                                                   : defaultBudgetSeconds;
  const auto report = [&](const tuner::Progress &progress) {
    const tw_tune_progress plain = {
        progress.elapsed.count(), budget,
        progress.kernels,         progress.startedKernels,
        progress.newTrials,       progress.defaultSeconds,
        progress.bestSeconds};
    return options.progress == nullptr ||
           options.progress(&plain, options.user_data) == 0;
  };
  const tuner::TuningOptions tuning{
      required(options.database_path, "database_path"),
      std::chrono::duration<double>(budget), report, package.name()};
  const auto worker = tuner::startWorkerFor(
      package, options.device != nullptr ? options.device : "",
      options.worker_path != nullptr ? options.worker_path : findWorker());
  const tuner::Progress last = tuner::tuneCandidates(package, *worker, tuning);
  report(last);
  tuner::throwFailures(last, package.name());
}

} // namespace

const char *tw_tune_last_error() { return latestFailure(); }

tw_status tw_tune(const char *path, const tw_tune_options *options) {
  return guard([&] { tune(Package::open(required(path, "path")), options); });
}

tw_status tw_tune_memory(const void *data, size_t bytes,
                         const tw_tune_options *options) {
  return guard([&] {
    const auto *start = static_cast<const std::byte *>(required(data, "data"));
    tune(Package::fromMemory({start, bytes}), options);
  });
}
