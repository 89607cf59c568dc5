// Reads one kernel's rows at a time, and holds no lock while the sink works, so
// that a long export does not stop a tuner from writing.

#include "tuner/Database/Records.h"

#include "runtime/Base/Error.h"
#include "tuner/Database/Tables.h"

#include <algorithm>
#include <set>

namespace tilewright::tuner {
namespace {

using sqlite::Connection;
using sqlite::Statement;

class Reader {
public:
  Reader(const Connection &database, RecordSink &sink)
      : database(&database), sink(&sink) {}

  void run(const RecordFilter &filter) {
    const auto devices = selectDevices(*database, filter);
    const auto kernels = selectKernels(*database, filter);
    for (std::int64_t number = 0; const std::int64_t id : devices)
      sink->onDevice(device(id, number++));
    for (const std::int64_t id : kernels) {
      const KernelRow row = kernel(id);
      keys[id] = row.key;
      sink->onKernel(row);
    }
    for (const ModelRow &row : models())
      sink->onModel(row);
    for (std::int64_t number = 0; const std::int64_t device : devices) {
      for (const std::int64_t kernel : kernels) {
        const TrialRow blank{number, keys[kernel]};
        for (const WinnerRow &row : winners("winners", device, kernel, blank))
          sink->onWinner(row);
        for (const WinnerRow &row :
             winners("runners_up", device, kernel, blank))
          sink->onRunnerUp(row);
        for (const TrialRow &row : trials(device, kernel, blank))
          sink->onTrial(row);
      }
      ++number;
    }
  }

private:
  DeviceRow device(std::int64_t id, std::int64_t number) const {
    Statement row =
        database->query("SELECT api, vendor, hardware_id, name, compute_units, "
                        "driver, family FROM devices WHERE id = ?",
                        id);
    row.step();
    return {number, readDevice(row, 0), row.text(6)};
  }

  KernelRow kernel(std::int64_t id) const {
    Statement row = database->query("SELECT key, name, summary, flops, bytes, "
                                    "source FROM kernels WHERE id = ?",
                                    id);
    row.step();
    return {row.text(0),    row.text(1),    row.text(2),
            row.integer(3), row.integer(4), row.text(5)};
  }

  /// Those whose kernels are all in the stream.
  std::vector<ModelRow> models() const {
    std::vector<ModelRow> found;
    for (Statement model = database->query(
             "SELECT id, name FROM models ORDER BY name, digest");
         model.step();) {
      ModelRow row{model.text(1)};
      bool isWhole = true;
      for (Statement use =
               database->query("SELECT kernel, count FROM uses WHERE model = ?",
                               model.integer(0));
           isWhole && use.step();)
        if ((isWhole = keys.contains(use.integer(0))))
          row.uses[keys.at(use.integer(0))] = use.integer(1);
      if (isWhole)
        found.push_back(std::move(row));
    }
    return found;
  }

  /// The columns that trials and winners share, and then `others`.
  Statement select(const std::string &others, const std::string &table,
                   const std::string &order, std::int64_t device,
                   std::int64_t kernel) const {
    const std::string sql = "SELECT schedule, generator, seconds, "
                            "baseline_seconds, recorded, baseline, " +
                            others + " FROM " + table +
                            " WHERE device = ? AND kernel = ? ORDER BY " +
                            order;
    return database->query(sql.c_str(), device, kernel);
  }

  static TrialRow withShared(TrialRow blank, const Statement &row) {
    blank.trial.schedule = row.text(0);
    blank.trial.generator = static_cast<std::uint32_t>(row.integer(1));
    blank.trial.seconds = row.real(2);
    blank.trial.baselineSeconds = row.real(3);
    blank.recorded = row.integer(4);
    blank.trial.baseline = row.text(5);
    return blank;
  }

  std::vector<WinnerRow> winners(const char *table, std::int64_t device,
                                 std::int64_t kernel,
                                 const TrialRow &blank) const {
    std::vector<WinnerRow> found;
    for (Statement row = select(
             "variant", table, "baseline, schedule, generator", device, kernel);
         row.step();) {
      const std::span<const std::byte> code = row.blob(6);
      found.push_back({withShared(blank, row), {code.begin(), code.end()}});
    }
    return found;
  }

  std::vector<TrialRow> trials(std::int64_t device, std::int64_t kernel,
                               const TrialRow &blank) const {
    std::vector<TrialRow> found;
    for (Statement row =
             select("outcome, detail, tuning_seconds", "trials",
                    "recorded, 1, 2, 3, 4, 6, 7, 8, 9", device, kernel);
         row.step();) {
      Trial &trial = found.emplace_back(withShared(blank, row)).trial;
      trial.outcome = parseOutcome(row.text(6)).value_or(Outcome::RunFailed);
      trial.detail = row.text(7);
      trial.tuningSeconds = row.real(8);
    }
    return found;
  }

  const Connection *database;
  RecordSink *sink;
  std::map<std::int64_t, std::string> keys;
};

Error unmatched(const Connection &database, const std::string &kind,
                const std::string &selector) {
  return {Fault::Input, database.name() + ": no " + kind + " matches '" +
                            selector + "'; see 'tilewright db list'"};
}

} // namespace

bool namesKernel(std::string_view selector, std::string_view name,
                 std::string_view key) {
  return !selector.empty() && (name == selector || key.starts_with(selector));
}

std::vector<std::int64_t> selectDevices(const Connection &database,
                                        const RecordFilter &filter) {
  std::vector<std::int64_t> ids;
  for (Statement row = database.query(
           "SELECT id FROM devices WHERE instr(lower(name), lower(?1)) OR "
           "instr(lower(driver), lower(?1)) ORDER BY name, api, driver, "
           "vendor, hardware_id, compute_units",
           filter.device);
       row.step();)
    ids.push_back(row.integer(0));
  if (ids.empty() && !filter.device.empty())
    throw unmatched(database, "device", filter.device);
  return ids;
}

std::vector<std::int64_t> selectKernels(const Connection &database,
                                        const RecordFilter &filter) {
  std::vector<std::int64_t> ids;
  std::set<std::string> unused(filter.kernels.begin(), filter.kernels.end());
  for (Statement row =
           database.query("SELECT id, name, key FROM kernels ORDER BY key");
       row.step();) {
    bool isWanted = filter.kernels.empty();
    for (const std::string &selector : filter.kernels)
      if (namesKernel(selector, row.text(1), row.text(2))) {
        isWanted = true;
        unused.erase(selector);
      }
    if (isWanted)
      ids.push_back(row.integer(0));
  }
  if (!unused.empty())
    throw unmatched(database, "kernel", *unused.begin());
  return ids;
}

void readRecords(const std::filesystem::path &path, const RecordFilter &filter,
                 RecordSink &sink) {
  requireDatabase(path);
  if (const auto database = openForReading(path, lockPatience))
    Reader(*database, sink).run(filter);
}

} // namespace tilewright::tuner
