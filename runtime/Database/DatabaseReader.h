// Looks up tuned variants. A database that is missing, locked or damaged reads
// as empty, so it never stops a model from compiling or running.

#pragma once

#include "runtime/Database/Sqlite.h"
#include "runtime/Package/Format_generated.h"

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace tilewright {

struct Winner {
  /// Its checksum has been verified.
  format::VariantT variant;
  /// The schedule that it was timed against, or empty for the device's default.
  /// A winner that beat some other may still be slower than that default.
  std::string baseline;
  /// Its time over the baseline's.
  double ratio = 1;
};

/// How near one device is to another of its API, the nearest first.
enum class Kinship : std::uint8_t { Same, OtherDriver, Family };

/// A winner without its code, which may guide another kernel or device.
struct Precedent {
  format::DeviceIdentityT device;
  Kinship kinship = Kinship::Same;
  std::string key;
  std::string summary;
  std::string schedule;
  /// As a Winner's.
  std::string baseline;
  double ratio = 1;
};

class DatabaseReader {
public:
  /// An empty path means no database.
  /// The usual `patience` with a lock is long enough for a tuner's commit, and
  /// short enough for a program's start.
  explicit DatabaseReader(
      const std::filesystem::path &path,
      std::chrono::milliseconds patience = std::chrono::milliseconds(500));

  /// False if there is no database, or it has been given up.
  bool isOpen() const { return database.has_value(); }

  /// The kernel's best variant against each baseline, the device's default
  /// first.
  std::vector<Winner> winners(const format::DeviceIdentityT &device,
                              std::string_view key);

  /// The winners of `device` and its kin, the nearest kin first and then the
  /// latest. `family` may be empty.
  std::vector<Precedent> precedents(const format::DeviceIdentityT &device,
                                    std::string_view family);

  /// A kernel's unscheduled MLIR, or nothing.
  std::string kernelSource(std::string_view key);

  /// Why records were passed over, as a sentence that names the file. Empty if
  /// all is well or the file is merely missing.
  const std::string &problem() const { return trouble; }

private:
  /// Calls `read` if there is a database, and gives that up if it fails.
  void attempt(const std::function<void()> &read);

  std::optional<sqlite::Connection> database;
  std::string trouble;
};

/// $TILEWRIGHT_DB, else tuning.db in Tilewright's XDG data folder. Empty if the
/// user has no home.
/// Writers on several machines could corrupt one file on a network file system,
/// so there each machine has its own.
std::filesystem::path ownDatabasePath();
/// What to read: that, or until it exists, any that the machines share.
std::filesystem::path defaultDatabasePath();

} // namespace tilewright
