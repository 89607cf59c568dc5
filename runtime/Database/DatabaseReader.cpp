// Reads the winners table by its primary key, so the number of trials in the
// database does not matter.

#include "runtime/Database/DatabaseReader.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/UserFolders.h"
#include "runtime/Database/Schema.h"
#include "runtime/Package/FlatBuffer.h"
#include "runtime/Package/Variant.h"
#include "runtime/System/Files.h"
#include "runtime/System/Paths.h"
#include "runtime/System/Process.h"

namespace tilewright {

DatabaseReader::DatabaseReader(const std::filesystem::path &path,
                               std::chrono::milliseconds patience) {
  try {
    database = openForReading(path, patience);
  } catch (const Error &error) {
    trouble = error.what();
    database.reset();
  }
}

void DatabaseReader::attempt(const std::function<void()> &read) {
  try {
    if (database)
      read();
  } catch (const Error &error) {
    trouble = error.what();
    // Otherwise each later kernel would wait for the same lock.
    database.reset();
  }
}

std::vector<Winner>
DatabaseReader::winners(const format::DeviceIdentityT &device,
                        std::string_view key) {
  const std::string sql =
      "SELECT variant, baseline, seconds / baseline_seconds FROM winners WHERE "
      "device = ? AND kernel = "
      "(SELECT id FROM kernels WHERE key = ?) ORDER BY 2";
  std::vector<Winner> found;
  attempt([&] {
    for (sqlite::Statement row = database->query(
             sql.c_str(), findDeviceRow(*database, device), key);
         row.step();) {
      auto variant = decodeTable<format::VariantT>(row.blob(0));
      if (variant && variant->checksum == variantChecksum(*variant))
        found.push_back({std::move(*variant), row.text(1),
                         row.real(2) > 0 ? row.real(2) : 1});
      else
        trouble = database->name() + ": a record in the tuning database is "
                                     "damaged; tune the model again";
    }
  });
  return found;
}

std::vector<Precedent>
DatabaseReader::precedents(const format::DeviceIdentityT &device,
                           std::string_view family) {
  const std::string sql =
      "SELECT iif(vendor = ?1 AND d.name = ?2 AND hardware_id = ?3 AND "
      "compute_units = ?4, driver != ?5, 2) AS kinship, key, summary, "
      "schedule, baseline AS rival, seconds / baseline_seconds, api, vendor, "
      "hardware_id, "
      "d.name, compute_units, driver FROM devices AS d CROSS JOIN winners ON "
      "device = d.id JOIN "
      "kernels ON kernel = kernels.id WHERE api = ?6 AND (kinship < 2 OR (?7 "
      "!= '' AND ?7 = family)) ORDER BY kinship, rival != '', recorded DESC, "
      "schedule, key";
  std::vector<Precedent> found;
  attempt([&] {
    for (sqlite::Statement row = database->query(
             sql.c_str(), device.vendor, device.name, device.hardware_id,
             device.compute_units, device.driver, device.api, family);
         row.step();)
      found.push_back({readDevice(row, 6), static_cast<Kinship>(row.integer(0)),
                       row.text(1), row.text(2), row.text(3), row.text(4),
                       row.real(5) > 0 ? row.real(5) : 1});
  });
  return found;
}

std::string DatabaseReader::kernelSource(std::string_view key) {
  std::string source;
  attempt([&] {
    if (sqlite::Statement row =
            database->query("SELECT source FROM kernels WHERE key = ?", key);
        row.step())
      source = row.text(0);
  });
  return source;
}

namespace {

std::filesystem::path sharedDatabasePath() {
  std::filesystem::path chosen = environmentVariable("TILEWRIGHT_DB");
  if (!chosen.empty())
    return chosen;
  const std::filesystem::path folder = dataFolder();
  return folder.empty() ? folder : folder / "tuning.db";
}

} // namespace

std::filesystem::path ownDatabasePath() {
  std::filesystem::path path = sharedDatabasePath();
  if (environmentVariable("TILEWRIGHT_DB").empty() && !path.empty() &&
      isOnNetwork(path))
    path.replace_filename("tuning-" + machineName() + ".db");
  return path;
}

std::filesystem::path defaultDatabasePath() {
  const std::filesystem::path own = ownDatabasePath();
  return isMissing(own) && typeOfFile(sharedDatabasePath()) ==
                               std::filesystem::file_type::regular
             ? sharedDatabasePath()
             : own;
}

} // namespace tilewright
