// Creates the tuning database's tables, and records trials and winners in them.
// docs/formats.md explains the columns.

#include "tuner/Database/DatabaseWriter.h"

#include "runtime/Base/Error.h"
#include "runtime/Database/Schema.h"
#include "runtime/Package/FlatBuffer.h"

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
  UNIQUE (api, vendor, hardware_id, name, compute_units, driver)
);
CREATE TABLE kernels (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  summary TEXT NOT NULL,
  flops INTEGER NOT NULL,
  source TEXT NOT NULL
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
  recorded INTEGER NOT NULL
);
CREATE INDEX trials_by_kernel ON trials (device, kernel);
CREATE TABLE winners (
  device INTEGER NOT NULL REFERENCES devices,
  kernel INTEGER NOT NULL REFERENCES kernels,
  schedule TEXT NOT NULL,
  generator INTEGER NOT NULL,
  seconds REAL,
  baseline_seconds REAL,
  recorded INTEGER NOT NULL,
  variant BLOB NOT NULL,
  PRIMARY KEY (device, kernel)
);
)sql";

constexpr std::chrono::seconds patience{30};

sqlite::Connection openForWriting(const std::filesystem::path &path) {
  if (path.empty())
    throw Error(Fault::Input,
                "there is no home folder for the tuning database; name a file "
                "with --db");
  // A folder that cannot be made is reported when the file cannot be opened.
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  return {path, sqlite::Access::Create, patience};
}

void setHeaderField(const sqlite::Connection &database, const std::string &name,
                    std::int64_t value) {
  database.runScript(
      ("PRAGMA " + name + " = " + std::to_string(value)).c_str());
}

} // namespace

struct DatabaseWriter::State {
  std::int64_t addDevice(const format::DeviceIdentityT &device) const {
    database.run("INSERT OR IGNORE INTO devices (api, vendor, hardware_id, "
                 "name, compute_units, driver) VALUES (?, ?, ?, ?, ?, ?)",
                 device.api, device.vendor, device.hardware_id, device.name,
                 device.compute_units, device.driver);
    return findDeviceRow(database, device);
  }

  std::int64_t findKernel(const format::KernelT &kernel) const {
    return database.integer("SELECT id FROM kernels WHERE key = ?", kernel.key);
  }

  std::int64_t addKernel(const format::KernelT &kernel) const {
    database.run("INSERT OR IGNORE INTO kernels (key, name, summary, flops, "
                 "source) VALUES (?, ?, ?, ?, ?)",
                 kernel.key, kernel.name, kernel.summary, kernel.flops,
                 kernel.source);
    return findKernel(kernel);
  }

  sqlite::Connection database;
};

DatabaseWriter::DatabaseWriter(const std::filesystem::path &path)
    : state(std::make_unique<State>(State{openForWriting(path)})) {
  const sqlite::Connection &database = state->database;
  database.runScript("PRAGMA synchronous = NORMAL");
  const sqlite::Transaction transaction(database);
  if (!hasSchema(database))
    database.runScript(schema);
  // Written each time, so that an unwritable file fails now and not after the
  // first measurement.
  setHeaderField(database, "application_id", databaseApplicationId);
  setHeaderField(database, "user_version", databaseSchemaVersion);
  transaction.commit();
}

DatabaseWriter::~DatabaseWriter() = default;

void DatabaseWriter::addTrial(const format::DeviceIdentityT &device,
                              const format::KernelT &kernel,
                              const Trial &trial) {
  const sqlite::Transaction transaction(state->database);
  state->database.run(
      "INSERT INTO trials (device, kernel, schedule, generator, outcome, "
      "detail, seconds, baseline_seconds, recorded) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, strftime('%s'))",
      state->addDevice(device), state->addKernel(kernel), trial.schedule,
      trial.generator, outcomeName(trial.outcome), trial.detail, trial.seconds,
      trial.baselineSeconds);
  transaction.commit();
}

std::vector<Trial> DatabaseWriter::trials(const format::DeviceIdentityT &device,
                                          const format::KernelT &kernel) {
  sqlite::Statement row = state->database.query(
      "SELECT schedule, generator, outcome, detail, seconds, baseline_seconds "
      "FROM trials WHERE device = ? AND kernel = ? ORDER BY id",
      findDeviceRow(state->database, device), state->findKernel(kernel));
  std::vector<Trial> found;
  while (row.step())
    found.push_back(
        {.schedule = row.text(0),
         .generator = static_cast<std::uint32_t>(row.integer(1)),
         .outcome = parseOutcome(row.text(2)).value_or(Outcome::RunFailed),
         .detail = row.text(3),
         .seconds = row.real(4),
         .baselineSeconds = row.real(5)});
  return found;
}

void DatabaseWriter::setWinner(const format::DeviceIdentityT &device,
                               const format::KernelT &kernel,
                               const format::VariantT &variant,
                               const Trial &trial) {
  const sqlite::Transaction transaction(state->database);
  state->database.run(
      "INSERT OR REPLACE INTO winners (device, kernel, schedule, generator, "
      "seconds, baseline_seconds, recorded, variant) "
      "VALUES (?, ?, ?, ?, ?, ?, strftime('%s'), ?)",
      state->addDevice(device), state->addKernel(kernel), variant.schedule,
      variant.generator, trial.seconds, trial.baselineSeconds,
      encodeTable(variant));
  transaction.commit();
}

} // namespace tilewright::tuner
