// The writing side of the tuning database. Every call is its own transaction,
// so whatever has returned survives a kill.

#pragma once

#include "runtime/Database/Sqlite.h"
#include "runtime/Package/Format_generated.h"
#include "tuner/Database/Trial.h"

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace tilewright::tuner {

class DatabaseWriter {
public:
  /// Opens the file, creating it and its folder if need be. Throws an Error if
  /// it is not a tuning database or cannot be written.
  explicit DatabaseWriter(const std::filesystem::path &path);

  /// Lets the family's other devices and its profile borrow this one's winners.
  void setFamily(const format::DeviceIdentityT &device,
                 const std::string &family);

  /// Notes which kernels a model runs, for reports.
  void addModel(const std::string &name, const format::PackageT &package);

  void addTrial(const format::DeviceIdentityT &device,
                const format::KernelT &kernel, const Trial &trial);

  /// The kernel's trials on the device whose id is above `after`, oldest first.
  std::vector<Trial> trials(const format::DeviceIdentityT &device,
                            const format::KernelT &kernel,
                            std::int64_t after = 0);

  /// Makes `variant`, which `trial` measured, the one that the runtime and the
  /// compiler use for this kernel on this device, in place of the trial's
  /// baseline. Its runners-up go, or the next merge could bring one back.
  void setWinner(const format::DeviceIdentityT &device,
                 const format::KernelT &kernel, const format::VariantT &variant,
                 const Trial &trial);

  /// Drops the winners over other baselines, once the default's has met them.
  void dropOtherWinners(const format::DeviceIdentityT &device,
                        const format::KernelT &kernel);

private:
  sqlite::Connection database;
};

} // namespace tilewright::tuner
