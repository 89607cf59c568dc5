// A summary of a tuning database: what has been tried on each device, and what
// won.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <filesystem>
#include <optional>

namespace tilewright::tuner {

struct WinnerRecord {
  std::string schedule;
  double seconds = 0;
  double baselineSeconds = 0;
};

struct KernelRecord {
  std::string key;
  std::string name;
  std::string summary;
  std::int64_t trials = 0;
  double tuningSeconds = 0;
  /// The newest that any trial had, and the time spent on its trials.
  std::int64_t generator = 0;
  double generatorSeconds = 0;
  std::optional<WinnerRecord> winner;
};

struct DeviceRecord {
  format::DeviceIdentityT identity;
  std::vector<KernelRecord> kernels;
};

/// Empty if the file is missing. Throws an Error if it cannot be read.
std::vector<DeviceRecord> listDatabase(const std::filesystem::path &path);

} // namespace tilewright::tuner
