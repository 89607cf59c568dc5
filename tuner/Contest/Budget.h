// Tunes all the kernels of a package within a budget of time.

#pragma once

#include "tuner/Contest/Confirmation.h"

namespace tilewright::tuner {

struct Progress {
  std::chrono::duration<double> elapsed{};
  std::size_t kernels = 0;
  /// Those whose standard has been timed.
  std::size_t startedKernels = 0;
  /// Schedules that this run tried, and that earlier runs spared it.
  std::size_t newTrials = 0;
  std::size_t oldTrials = 0;
  /// Those whose winner has beaten their standard.
  std::size_t fasterKernels = 0;
  /// One run of the model, as the sum of its started kernels.
  double defaultSeconds = 0;
  double bestSeconds = 0;
  /// Spent waiting for other tuners on the device.
  double waitedSeconds = 0;
  /// For each kernel that cannot run correctly on the device, a sentence.
  std::vector<std::string> failures;
  /// At the end of a run in which a model of several launches has a winner.
  Confirmation confirmation;
};

struct TuningOptions {
  std::filesystem::path database;
  std::chrono::duration<double> budget{};
  /// Called between trials and during them. Returning false ends the run at
  /// once.
  std::function<bool(const Progress &)> onProgress;
  /// The file of the model or package, which reports name it by.
  std::filesystem::path source;
  /// The only kernels to tune, each by its name or the start of its key.
  std::vector<std::string> kernels;
  /// New trials of each kernel.
  std::size_t maxTrials = SIZE_MAX;
  /// The package's, for timing the whole model.
  WeightBytes weights;
  /// The budget runs from when these options were made.
  Stopwatch clock;
};

/// Makes the contest for the kernel of a number.
using ContestMaker =
    std::function<std::unique_ptr<Contest>(Laboratory &, std::size_t)>;

/// Every trial and winner is in the database as soon as it is known. The run
/// ends early when no kernel has a variant left that is worth trying. Once
/// one step is complete, the end of the budget cuts a trial short.
Progress holdContests(const format::PackageT &package, Worker &worker,
                      const TuningOptions &options, const ContestMaker &make);

/// Throws an Error that names `source` if a kernel has failed.
void throwFailures(const Progress &progress, const std::string &source);

} // namespace tilewright::tuner
