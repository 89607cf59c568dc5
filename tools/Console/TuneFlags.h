// What `tilewright tune` does alike with the compiler and without it.

#pragma once

#include "tuner/Contest/Budget.h"

namespace CLI { // NOLINT(readability-identifier-naming): CLI11's own name.
class App;
} // namespace CLI

namespace tilewright {

/// Keeps `tilewright tune` from starting the compiler.
inline constexpr const char *candidatesOnlyFlag = "--candidates-only";

struct TuneFlags {
  std::string output;
  std::string device;
  std::string database;
  std::string budget = "2m";
  std::vector<std::string> kernels;
  std::size_t trials = SIZE_MAX;
};

void addTuneFlags(CLI::App &command, TuneFlags &flags);

/// Throws a usage Error for a malformed budget, or if there is no database.
tuner::TuningOptions readTuneFlags(const TuneFlags &flags);

/// Calls `tune` with a display of its progress and with Ctrl-C caught, and
/// prints the result. Errors name `source`.
void showTuning(
    tuner::TuningOptions options, const std::string &source,
    const DeviceInfo &device,
    const std::function<tuner::Progress(const tuner::TuningOptions &)> &tune);

} // namespace tilewright
