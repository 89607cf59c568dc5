// Tunes a package by searching each kernel's whole space of schedules.

#pragma once

#include "compiler/Target/Profile.h"
#include "compiler/Workspace.h"
#include "tuner/Contest/Budget.h"

namespace tilewright::tuner {

enum class StrategyKind : std::uint8_t {
  Learned,
  Random,
  Exhaustive,
  Coverage
};

struct SearchOptions {
  StrategyKind strategy = StrategyKind::Learned;
  std::uint64_t seed = 0;
  /// For comparing strategies: the learned one starts from random schedules
  /// alone, and is not told how the default fared.
  bool isBlind = false;
  /// For judging strategies: these schedules are timed, in place of a search.
  std::vector<std::string> auditions;
};

/// `profile` is that of the worker's device.
Progress searchSchedules(mlir::tw::Workspace &workspace,
                         const format::PackageT &package,
                         const mlir::tw::Profile &profile, Worker &worker,
                         const TuningOptions &options,
                         const SearchOptions &search);

} // namespace tilewright::tuner
