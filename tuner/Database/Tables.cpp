// The SQL that makes a database, and the rows that several writers share.

#include "tuner/Database/Tables.h"

#include "runtime/Base/Checksum.h"
#include "runtime/Base/Error.h"
#include "runtime/System/Paths.h"

namespace tilewright::tuner {
namespace {

// The default rollback journal is deliberate: a database in WAL mode cannot be
// read from a read-only folder.
constexpr const char *schema = R"sql(
CREATE TABLE devices (
  id INTEGER PRIMARY KEY,
  api TEXT NOT NULL,
  vendor TEXT NOT NULL,
  hardware_id TEXT NOT NULL,
  name TEXT NOT NULL,
  compute_units INTEGER NOT NULL,
  driver TEXT NOT NULL,
  family TEXT NOT NULL DEFAULT '',
  UNIQUE (api, vendor, hardware_id, name, compute_units, driver)
);
CREATE TABLE kernels (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  summary TEXT NOT NULL,
  flops INTEGER NOT NULL,
  source TEXT NOT NULL,
  bytes INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE trials (
  id INTEGER PRIMARY KEY,
  device INTEGER NOT NULL REFERENCES devices,
  kernel INTEGER NOT NULL REFERENCES kernels,
  schedule TEXT NOT NULL,
  generator INTEGER NOT NULL,
  outcome TEXT NOT NULL,
  detail TEXT NOT NULL,
  seconds REAL,
  baseline_seconds REAL,
  recorded INTEGER NOT NULL,
  baseline TEXT NOT NULL DEFAULT '',
  tuning_seconds REAL NOT NULL DEFAULT 0
);
CREATE TABLE models (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  digest INTEGER NOT NULL,
  UNIQUE (name, digest)
);
CREATE TABLE uses (
  model INTEGER NOT NULL REFERENCES models,
  kernel INTEGER NOT NULL REFERENCES kernels,
  count INTEGER NOT NULL,
  PRIMARY KEY (model, kernel)
);
CREATE TABLE winners (
  device INTEGER NOT NULL REFERENCES devices,
  kernel INTEGER NOT NULL REFERENCES kernels,
  schedule TEXT NOT NULL,
  generator INTEGER NOT NULL,
  seconds REAL,
  baseline_seconds REAL,
  recorded INTEGER NOT NULL,
  variant BLOB NOT NULL,
  baseline TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (device, kernel, baseline)
);
CREATE TABLE runners_up AS SELECT * FROM winners WHERE 0;
CREATE INDEX runners_up_by_kernel ON runners_up (device, kernel);
CREATE INDEX trials_by_kernel ON trials (device, kernel, recorded);
)sql";

void setHeaderField(const sqlite::Connection &database, const std::string &name,
                    std::int64_t value) {
  database.runScript(
      ("PRAGMA " + name + " = " + std::to_string(value)).c_str());
}

void prepare(const sqlite::Connection &database) {
  const sqlite::Transaction transaction(database);
  if (schemaVersion(database) == 0)
    database.runScript(schema);
  // Written each time, so that an unwritable file fails now and not after the
  // first measurement.
  setHeaderField(database, "application_id", databaseApplicationId);
  setHeaderField(database, "user_version", databaseSchemaVersion);
  transaction.commit();
}

} // namespace

void requireDatabase(const std::filesystem::path &path) {
  if (isMissing(path))
    throw Error(Fault::Input,
                path.string() + ": no such tuning database; check the path");
}

sqlite::Connection openForWriting(const std::filesystem::path &path) {
  if (path.empty())
    throw Error(Fault::Input,
                "there is no home folder for the tuning database; name a file "
                "with --db");
  // A folder that cannot be made is reported when the file cannot be opened.
  createFolders(path.parent_path());
  sqlite::Connection database(path, sqlite::Access::Create, lockPatience);
  database.runScript("PRAGMA synchronous = NORMAL");
  prepare(database);
  return database;
}

std::int64_t addDevice(const sqlite::Connection &database,
                       const format::DeviceIdentityT &device) {
  database.run("INSERT OR IGNORE INTO devices (api, vendor, hardware_id, "
               "name, compute_units, driver) VALUES (?, ?, ?, ?, ?, ?)",
               device.api, device.vendor, device.hardware_id, device.name,
               device.compute_units, device.driver);
  return findDeviceRow(database, device);
}

std::int64_t addKernel(const sqlite::Connection &database,
                       const KernelRow &kernel) {
  // One key may have several texts. Keeping the least makes merging
  // independent of order.
  database.run(
      "INSERT INTO kernels (key, name, summary, flops, bytes, source) VALUES "
      "(?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (key) DO UPDATE SET name = "
      "min(name, ?2), summary = min(summary, ?3), flops = max(flops, ?4), "
      "bytes = max(bytes, ?5), source = min(source, ?6)",
      kernel.key, kernel.name, kernel.summary, kernel.flops, kernel.bytes,
      kernel.source);
  return findKernelRow(database, kernel.key);
}

void addModel(const sqlite::Connection &database, const ModelRow &model) {
  Digest digest;
  for (const auto &[key, count] : model.uses)
    digest.add(key, count);
  database.run("INSERT OR IGNORE INTO models (name, digest) VALUES (?, ?)",
               model.name, digest.value());
  const std::int64_t id =
      database.integer("SELECT id FROM models WHERE name = ? AND digest = ?",
                       model.name, digest.value());
  for (const auto &[key, count] : model.uses)
    database.run("INSERT OR IGNORE INTO uses VALUES (?, ?, ?)", id,
                 findKernelRow(database, key), count);
}

std::int64_t findKernelRow(const sqlite::Connection &database,
                           const std::string &key) {
  return database.integer("SELECT id FROM kernels WHERE key = ?", key);
}

} // namespace tilewright::tuner
