// Trials are joined as a set, and so are contenders: the schedules that won in
// any input. The winners follow from those two sets alone, and the losers are
// kept as runners-up, which is why order cannot matter.

#include "tuner/Database/Merge.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/FlatBuffer.h"
#include "runtime/Package/Variant.h"
#include "runtime/System/Paths.h"
#include "tuner/Database/Tables.h"

#include <map>

namespace tilewright::tuner {
namespace {

using sqlite::Connection;

constexpr const char *addNewTrial = R"sql(
INSERT INTO trials (device, kernel, schedule, generator, outcome, detail, seconds,
                    baseline_seconds, recorded, baseline, tuning_seconds)
SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 WHERE NOT EXISTS (
  SELECT 1 FROM trials WHERE device = ?1 AND kernel = ?2 AND recorded = ?9
    AND schedule = ?3 AND generator = ?4 AND outcome = ?5 AND detail = ?6
    AND seconds = ?7 AND baseline_seconds = ?8 AND baseline = ?10
    AND tuning_seconds = ?11)
)sql";

/// 1. Of each schedule, the latest record counts.
/// 2. A later trial of it overrules that record's ratio, and one that failed
/// disqualifies it. So does a wrong result at any time.
/// 3. Times drift, so a score is that ratio, times the least that any trial
/// found its baseline to take.
/// 4. A winner over some other baseline would shadow that over the device's
/// default, so it stays only if it is the faster of the two.
constexpr const char *chooseWinners = R"sql(
DELETE FROM contenders WHERE rowid NOT IN (
  SELECT first_value(rowid) OVER (PARTITION BY device, kernel, baseline, schedule, generator
    ORDER BY recorded DESC, seconds, baseline_seconds, variant) FROM contenders);
DELETE FROM winners;
WITH retried AS (
  SELECT *, coalesce((
      SELECT iif(outcome = 'ok', t.seconds / t.baseline_seconds, -1) FROM trials AS t
      WHERE t.device = c.device AND t.kernel = c.kernel AND t.schedule = c.schedule
        AND t.generator = c.generator AND t.recorded >= c.recorded
        AND (outcome != 'ok' OR (t.recorded > c.recorded AND t.baseline = c.baseline))
      ORDER BY t.recorded DESC, 1 LIMIT 1), seconds / baseline_seconds, 1) AS ratio
  FROM contenders AS c WHERE NOT EXISTS (
      SELECT 1 FROM trials AS t
      WHERE t.device = c.device AND t.kernel = c.kernel AND t.schedule = c.schedule
        AND t.generator = c.generator AND outcome = 'wrong-result')),
scored AS (
  SELECT *, coalesce(ratio * (
      SELECT min(t.baseline_seconds) FROM trials AS t
      WHERE t.device = c.device AND t.kernel = c.kernel AND t.outcome = 'ok'
        AND t.generator = c.generator AND t.baseline = c.baseline), seconds) AS score
  FROM retried AS c WHERE ratio >= 0),
ranked AS (
  SELECT *, row_number() OVER (overall) AS place,
            sum(baseline = '') OVER (overall ROWS UNBOUNDED PRECEDING) AS defaults_so_far
  FROM scored
  WINDOW overall AS (PARTITION BY device, kernel
    ORDER BY generator DESC, score, baseline, recorded DESC, seconds, variant))
INSERT OR IGNORE INTO winners
SELECT device, kernel, schedule, generator, seconds, baseline_seconds, recorded,
       variant, baseline
FROM ranked WHERE baseline = '' OR defaults_so_far = 0 ORDER BY place;
DELETE FROM runners_up;
INSERT INTO runners_up SELECT * FROM contenders EXCEPT SELECT * FROM winners;
)sql";

class Importer final : public RecordSink {
public:
  /// `source` is the name of the file that the records come from.
  Importer(std::string source, const Connection &to)
      : source(std::move(source)), to(&to) {}

  void onDevice(const DeviceRow &row) override {
    const std::int64_t id = devices[row.number] = addDevice(*to, row.identity);
    to->run("UPDATE devices SET family = max(family, ?) WHERE id = ?",
            row.family, id);
  }

  void onKernel(const KernelRow &row) override {
    kernels[row.key] = addKernel(*to, row);
  }

  void onModel(const ModelRow &row) override {
    for (const auto &[key, count] : row.uses)
      translate(kernels, key);
    addModel(*to, row);
  }

  void onWinner(const WinnerRow &row) override {
    const auto variant = decodeTable<format::VariantT>(row.variant);
    if (!variant || variant->checksum != variantChecksum(*variant))
      throw damaged("a winner's code");
    const Trial &trial = row.trial;
    to->run("INSERT INTO contenders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            translate(devices, row.device), translate(kernels, row.kernel),
            trial.schedule, trial.generator, trial.seconds,
            trial.baselineSeconds, row.recorded, row.variant, trial.baseline);
  }

  void onRunnerUp(const WinnerRow &row) override { onWinner(row); }

  void onTrial(const TrialRow &row) override {
    const Trial &trial = row.trial;
    to->run(addNewTrial, translate(devices, row.device),
            translate(kernels, row.kernel), trial.schedule, trial.generator,
            outcomeName(trial.outcome), trial.detail, trial.seconds,
            trial.baselineSeconds, row.recorded, trial.baseline,
            trial.tuningSeconds);
  }

private:
  Error damaged(const std::string &part) const {
    return {Fault::Input,
            source + ": " + part + " is damaged; leave the file out"};
  }

  template <typename Key>
  std::int64_t translate(const std::map<Key, std::int64_t> &ids,
                         const Key &key) const {
    if (!ids.contains(key))
      throw damaged("a record that names an unknown device or kernel");
    return ids.at(key);
  }

  std::string source;
  const Connection *to;
  std::map<std::int64_t, std::int64_t> devices;
  std::map<std::string, std::int64_t> kernels;
};

void merge(std::span<const std::filesystem::path> inputs,
           const std::filesystem::path &output, const RecordReader &read) {
  const Connection database = openForWriting(output);
  database.runScript("PRAGMA temp_store = MEMORY");
  const sqlite::Transaction transaction(database);
  database.runScript("CREATE TEMP TABLE contenders AS SELECT * FROM winners "
                     "UNION ALL SELECT * FROM runners_up");
  for (const std::filesystem::path &input : inputs) {
    Importer importer(input.string(), database);
    read(input, importer);
  }
  database.runScript(chooseWinners);
  transaction.commit();
}

} // namespace

void mergeRecords(std::span<const std::filesystem::path> inputs,
                  const std::filesystem::path &output,
                  const RecordReader &read) {
  // Through a link that leads nowhere, it is the new file that goes.
  const bool isNew = isMissing(output);
  try {
    merge(inputs, output, read);
  } catch (const Error &) {
    if (isNew)
      removeFile(fullName(output));
    throw;
  }
}

void mergeDatabases(std::span<const std::filesystem::path> inputs,
                    const std::filesystem::path &output) {
  std::vector<std::filesystem::path> others;
  for (const std::filesystem::path &input : inputs) {
    requireDatabase(input);
    if (!isSameFile(input, output))
      others.push_back(input);
  }
  mergeRecords(others, output,
               [](const std::filesystem::path &input, RecordSink &sink) {
                 readRecords(input, {}, sink);
               });
}

} // namespace tilewright::tuner
