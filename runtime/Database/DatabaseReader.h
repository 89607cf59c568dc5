// Looks up tuned variants. A database that is missing, locked or damaged reads
// as empty, so it never stops a model from compiling or running.

#pragma once

#include "runtime/Database/Sqlite.h"
#include "runtime/Package/Format_generated.h"

#include <filesystem>
#include <optional>
#include <string>

namespace tilewright {

class DatabaseReader {
public:
  /// An empty path means no database.
  explicit DatabaseReader(const std::filesystem::path &path);

  /// The best variant known for the kernel with this key. Its checksum has been
  /// verified.
  std::optional<format::VariantT> winner(const format::DeviceIdentityT &device,
                                         std::string_view key);

  /// Why records were passed over, as a sentence that names the file. Empty if
  /// all is well or the file is merely missing.
  const std::string &problem() const { return trouble; }

private:
  std::optional<sqlite::Connection> database;
  std::string trouble;
};

/// $TILEWRIGHT_DB, else tuning.db in Tilewright's XDG data folder. Empty if the
/// user has no home.
std::filesystem::path defaultDatabasePath();

} // namespace tilewright
