// Tunes a package with the variants that it carries, which needs no compiler.

#pragma once

#include "runtime/Package/Package.h"
#include "tuner/Contest/Budget.h"

namespace tilewright::tuner {

/// A worker on a device that can run the package, if `selector` allows one.
/// Throws an Error if the package has no candidates, or the device no code.
std::unique_ptr<Worker>
startWorkerFor(const Package &package, const std::string &selector,
               const std::filesystem::path &program = {});

Progress tuneCandidates(const Package &package, Worker &worker,
                        TuningOptions options);

/// Gives `table` a target for `device`: its best so far, with the winners.
void addWinners(format::PackageT &table, const DeviceInfo &device,
                const std::filesystem::path &database);

/// The format of each of the package's targets.
std::vector<format::CodeFormat> formatsOf(const format::PackageT &table);

} // namespace tilewright::tuner
