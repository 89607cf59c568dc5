// Records trials and winners.

#include "tuner/Database/DatabaseWriter.h"

#include "runtime/Package/ElementType.h"
#include "runtime/Package/FlatBuffer.h"
#include "tuner/Database/Tables.h"

namespace tilewright::tuner {
namespace {

KernelRow rowOf(const format::KernelT &kernel) {
  KernelRow row{.key = kernel.key,
                .name = kernel.name,
                .summary = kernel.summary,
                .flops = static_cast<std::int64_t>(kernel.flops),
                .source = kernel.source};
  for (const auto &operand : kernel.operands)
    row.bytes += static_cast<std::int64_t>(byteSize(*operand));
  return row;
}

} // namespace

DatabaseWriter::DatabaseWriter(const std::filesystem::path &path)
    : database(openForWriting(path)) {}

void DatabaseWriter::setFamily(const format::DeviceIdentityT &device,
                               const std::string &family) {
  const sqlite::Transaction transaction(database);
  database.run("UPDATE devices SET family = ? WHERE id = ?", family,
               addDevice(database, device));
  transaction.commit();
}

void DatabaseWriter::addModel(const std::string &name,
                              const format::PackageT &package) {
  const sqlite::Transaction transaction(database);
  ModelRow model{name};
  for (const auto &kernel : package.kernels)
    addKernel(database, rowOf(*kernel));
  for (const auto &program : package.programs)
    for (const auto &step : program->steps)
      ++model.uses[package.kernels[step->kernel]->key];
  tuner::addModel(database, model);
  transaction.commit();
}

void DatabaseWriter::addTrial(const format::DeviceIdentityT &device,
                              const format::KernelT &kernel,
                              const Trial &trial) {
  const sqlite::Transaction transaction(database);
  database.run(
      "INSERT INTO trials (device, kernel, schedule, generator, outcome, "
      "detail, seconds, baseline_seconds, baseline, tuning_seconds, recorded) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, strftime('%s'))",
      addDevice(database, device), addKernel(database, rowOf(kernel)),
      trial.schedule, trial.generator, outcomeName(trial.outcome), trial.detail,
      trial.seconds, trial.baselineSeconds, trial.baseline,
      trial.tuningSeconds);
  transaction.commit();
}

std::vector<Trial> DatabaseWriter::trials(const format::DeviceIdentityT &device,
                                          const format::KernelT &kernel,
                                          std::int64_t after) {
  sqlite::Statement row = database.query(
      "SELECT schedule, generator, outcome, detail, seconds, baseline_seconds, "
      "baseline, id FROM trials WHERE device = ? AND kernel = ? AND id > ? "
      "ORDER BY id",
      findDeviceRow(database, device), findKernelRow(database, kernel.key),
      after);
  std::vector<Trial> found;
  while (row.step())
    found.push_back(
        {.schedule = row.text(0),
         .generator = static_cast<std::uint32_t>(row.integer(1)),
         .outcome = parseOutcome(row.text(2)).value_or(Outcome::RunFailed),
         .detail = row.text(3),
         .seconds = row.real(4),
         .baselineSeconds = row.real(5),
         .baseline = row.text(6),
         .id = row.integer(7)});
  return found;
}

void DatabaseWriter::setWinner(const format::DeviceIdentityT &device,
                               const format::KernelT &kernel,
                               const format::VariantT &variant,
                               const Trial &trial) {
  const sqlite::Transaction transaction(database);
  const std::int64_t deviceId = addDevice(database, device);
  const std::int64_t kernelId = addKernel(database, rowOf(kernel));
  database.run("DELETE FROM runners_up WHERE device = ? AND kernel = ? AND ? "
               "IN (baseline, '')",
               deviceId, kernelId, trial.baseline);
  database.run(
      "INSERT OR REPLACE INTO winners (device, kernel, schedule, generator, "
      "seconds, baseline_seconds, recorded, variant, baseline) "
      "VALUES (?, ?, ?, ?, ?, ?, strftime('%s'), ?, ?)",
      deviceId, kernelId, variant.schedule, variant.generator, trial.seconds,
      trial.baselineSeconds, encodeTable(variant), trial.baseline);
  transaction.commit();
}

void DatabaseWriter::dropOtherWinners(const format::DeviceIdentityT &device,
                                      const format::KernelT &kernel) {
  database.run(
      "DELETE FROM winners WHERE device = ? AND kernel = ? AND baseline != ''",
      findDeviceRow(database, device), findKernelRow(database, kernel.key));
}

} // namespace tilewright::tuner
