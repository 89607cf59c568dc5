// Tells a tuning database from a blank, foreign or newer one, without changing
// the file.

#include "runtime/Database/Schema.h"

#include "runtime/Base/Error.h"
#include "runtime/System/Paths.h"

namespace tilewright {
namespace {

Error notADatabase(const std::string &name) {
  return {Fault::Input,
          name + ": not a Tilewright tuning database; name another file"};
}

} // namespace

std::int64_t schemaVersion(const sqlite::Connection &database) {
  // One statement sees one state of a file that another process is creating.
  sqlite::Statement header = database.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM "
      "sqlite_master) FROM pragma_application_id, pragma_user_version");
  header.step();
  if (header.integer(0) == 0 && header.integer(2) == 0)
    return 0;
  if (header.integer(0) != databaseApplicationId ||
      header.integer(1) < databaseSchemaVersion)
    throw notADatabase(database.name());
  if (header.integer(1) > databaseSchemaVersion)
    throw Error(Fault::Input, database.name() +
                                  ": the tuning database has schema version " +
                                  std::to_string(header.integer(1)) +
                                  ", newer than version " +
                                  std::to_string(databaseSchemaVersion) +
                                  "; upgrade Tilewright or name another file");
  return header.integer(1);
}

std::optional<sqlite::Connection>
openForReading(const std::filesystem::path &path,
               std::chrono::milliseconds patience) {
  using enum std::filesystem::file_type;
  const std::filesystem::file_type type = typeOfFile(path);
  if (type == not_found)
    return std::nullopt;
  if (type != regular && type != none)
    throw notADatabase(path.string());
  sqlite::Connection database(path, sqlite::Access::Read, patience);
  if (schemaVersion(database) == 0)
    return std::nullopt;
  return database;
}

format::DeviceIdentityT readDevice(const sqlite::Statement &row, int first) {
  format::DeviceIdentityT device;
  device.api = row.text(first);
  device.vendor = row.text(first + 1);
  device.hardware_id = row.text(first + 2);
  device.name = row.text(first + 3);
  device.compute_units = static_cast<std::uint32_t>(row.integer(first + 4));
  device.driver = row.text(first + 5);
  return device;
}

std::int64_t findDeviceRow(const sqlite::Connection &database,
                           const format::DeviceIdentityT &device) {
  return database.integer(
      "SELECT id FROM devices WHERE api = ? AND vendor = ? AND hardware_id = ? "
      "AND name = ? AND compute_units = ? AND driver = ?",
      device.api, device.vendor, device.hardware_id, device.name,
      device.compute_units, device.driver);
}

} // namespace tilewright
