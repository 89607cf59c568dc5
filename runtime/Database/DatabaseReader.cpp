// Reads the winners table by its primary key, so the number of trials in the
// database does not matter.

#include "runtime/Database/DatabaseReader.h"

#include "runtime/Base/Environment.h"
#include "runtime/Base/Error.h"
#include "runtime/Database/Schema.h"
#include "runtime/Package/FlatBuffer.h"
#include "runtime/Package/Variant.h"

namespace tilewright {
namespace {

/// Long enough for a tuner's commit, and short enough for a program's start.
constexpr std::chrono::milliseconds patience{500};

} // namespace

DatabaseReader::DatabaseReader(const std::filesystem::path &path) {
  try {
    database = openForReading(path, patience);
  } catch (const Error &error) {
    trouble = error.what();
  }
}

std::optional<format::VariantT>
DatabaseReader::winner(const format::DeviceIdentityT &device,
                       std::string_view key) {
  if (!database)
    return std::nullopt;
  try {
    sqlite::Statement row =
        database->query("SELECT variant FROM winners WHERE device = ? "
                        "AND kernel = (SELECT id FROM kernels WHERE key = ?)",
                        findDeviceRow(*database, device), key);
    if (!row.step())
      return std::nullopt;
    auto variant = decodeTable<format::VariantT>(row.blob(0));
    if (variant && variant->checksum == variantChecksum(*variant))
      return variant;
    trouble = database->name() + ": a record in the tuning database is "
                                 "damaged; tune the model again";
  } catch (const Error &error) {
    trouble = error.what();
    // Otherwise each later kernel would wait for the same lock.
    database.reset();
  }
  return std::nullopt;
}

std::filesystem::path defaultDatabasePath() {
  std::filesystem::path chosen = environmentVariable("TILEWRIGHT_DB");
  if (!chosen.empty())
    return chosen;
  const std::filesystem::path folder = dataFolder();
  return folder.empty() ? folder : folder / "tuning.db";
}

} // namespace tilewright
