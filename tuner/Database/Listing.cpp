// Summarises a tuning database without changing it.

#include "tuner/Database/Listing.h"

#include "tuner/Database/Tables.h"

namespace tilewright::tuner {
namespace {

std::vector<KernelRecord> listKernels(const sqlite::Connection &database,
                                      std::int64_t device) {
  // With max() or min(), the other columns are those of the row that has it.
  const std::string sql =
      R"sql(
WITH timed AS (
  SELECT kernel, generator, tuning_seconds AS seconds FROM trials WHERE device = ?1),
generations AS (
  SELECT kernel, generator, count(*) AS trials, sum(seconds) AS spent
  FROM timed GROUP BY kernel, generator),
tried AS (
  SELECT kernel AS id, sum(trials) AS trials, sum(spent) AS all_spent,
         max(generator) AS newest, spent
  FROM generations GROUP BY kernel)
SELECT key, name, summary, trials, schedule, min(seconds), baseline_seconds,
       all_spent, newest, spent
FROM kernels LEFT JOIN tried USING (id)
  LEFT JOIN winners ON device = ?1 AND kernel = kernels.id
GROUP BY id HAVING trials > 0 OR schedule NOT NULL ORDER BY id)sql";
  sqlite::Statement row = database.query(sql.c_str(), device);
  std::vector<KernelRecord> kernels;
  while (row.step()) {
    kernels.push_back({row.text(0), row.text(1), row.text(2), row.integer(3),
                       row.real(7), row.integer(8), row.real(9)});
    if (!row.isNull(4))
      kernels.back().winner = {row.text(4), row.real(5), row.real(6)};
  }
  return kernels;
}

} // namespace

std::vector<DeviceRecord> listDatabase(const std::filesystem::path &path) {
  std::vector<DeviceRecord> devices;
  const auto database = openForReading(path, lockPatience);
  if (!database)
    return devices;
  sqlite::Statement row =
      database->query("SELECT id, api, vendor, hardware_id, name, "
                      "compute_units, driver FROM devices ORDER BY id");
  while (row.step()) {
    DeviceRecord &device = devices.emplace_back();
    device.identity = readDevice(row, 1);
    device.kernels = listKernels(*database, row.integer(0));
  }
  return devices;
}

} // namespace tilewright::tuner
