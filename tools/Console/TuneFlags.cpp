// The flags of a tuning run, and what it prints.

#include "tools/Console/TuneFlags.h"

#include "runtime/Base/Error.h"
#include "tools/Console/Duration.h"
#include "tools/Console/Printable.h"
#include "tools/Console/ProgramMain.h"
#include "tools/Console/ProgressDisplay.h"
#include "tools/Console/WrittenDatabase.h"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <csignal>

namespace tilewright {
namespace {

volatile std::sig_atomic_t interrupted = 0;

/// The first Ctrl-C ends the tuning; a second ends the program.
void catchInterrupt() {
  std::signal(SIGINT, [](int) {
    interrupted = 1;
    std::signal(SIGINT, SIG_DFL);
  });
}

void showConfirmation(const tuner::Confirmation &found) {
  if (!found.obstacle.empty())
    report("note",
           fmt::format("the winners were not timed in the whole model ({}); "
                       "compare with 'tilewright bench --against'",
                       found.obstacle));
  if (found.secondsBefore > 0)
    fmt::print("The whole model: {:.4g} ms before, {:.4g} ms after ({:.2f} "
               "times as fast); winners dropped as slower there: {}\n",
               1e3 * found.secondsBefore, 1e3 * found.secondsAfter,
               found.secondsBefore / found.secondsAfter, found.overturned);
}

} // namespace

void addTuneFlags(CLI::App &command, TuneFlags &flags) {
  command.add_option("-o,--output", flags.output,
                     "Also write the tuned package");
  command.add_option("--device", flags.device,
                     "A number, an address or part of a name");
  command.add_option("--db", flags.database, "The tuning database to add to");
  command
      .add_option("--budget", flags.budget,
                  "How long to tune, as 90s, 10m or 2h")
      ->capture_default_str();
  command
      .add_option("--kernel", flags.kernels,
                  "Tune only this kernel, by its name or the start of its key; "
                  "may be repeated")
      ->type_name("K")
      ->allow_extra_args(false);
  command
      .add_option("--trials", flags.trials,
                  "Try at most this many new schedules of each kernel")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000'000).description(""));
  command.add_flag(candidatesOnlyFlag)
      ->description(
          "Try only the candidates that a package carries, as happens "
          "where the compiler is not installed");
}

tuner::TuningOptions readTuneFlags(const TuneFlags &flags) {
  const std::filesystem::path path =
      flags.database == "none" ? "" : databaseToWrite(flags.database);
  if (path.empty())
    throw Error(Fault::Usage,
                "tuning needs a database to keep its results in; name one "
                "with --db FILE");
  return {.database = path,
          .budget = parseDuration(flags.budget, "--budget", "90s, 10m or 2h"),
          .kernels = flags.kernels,
          .maxTrials = flags.trials};
}

void showTuning(
    tuner::TuningOptions options, const std::string &source,
    const DeviceInfo &device,
    const std::function<tuner::Progress(const tuner::TuningOptions &)> &tune) {
  std::optional<ProgressDisplay> display(options.budget);
  options.source = source;
  options.onProgress = [&](const tuner::Progress &progress) {
    display->update(progress);
    return interrupted == 0;
  };
  catchInterrupt();
  const tuner::Progress progress = tune(options);
  display.reset();
  if (progress.waitedSeconds >= 1)
    report("note", fmt::format("{:.0f} s of the budget went in waiting for "
                               "other tuners on this device",
                               progress.waitedSeconds));
  tuner::throwFailures(progress, source);
  if (progress.newTrials == 0 && options.maxTrials > 0 &&
      progress.elapsed >= options.budget)
    report("warning", "the budget ran out before any schedule was tried; give "
                      "a larger --budget");
  fmt::print("{} on {} in {:.0f} s: {}; {} earlier trials reused\n",
             interrupted != 0          ? "Interrupted"
             : progress.newTrials == 0 ? "Tried no schedule"
                                       : "Tuned",
             printable(device.identity.name), progress.elapsed.count(),
             describe(progress), progress.oldTrials);
  showConfirmation(progress.confirmation);
}

} // namespace tilewright
