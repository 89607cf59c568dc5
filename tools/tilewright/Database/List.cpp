// tilewright db list: shows, for each device, the kernels that have been tried
// and how much their winners gained.

#include "tools/Console/Printable.h"
#include "tools/Console/Table.h"
#include "tools/tilewright/Database/Commands.h"
#include "tools/tilewright/Json.h"

#include <fmt/core.h>

namespace tilewright::command {
namespace {

Table::Row rowOf(const tuner::KernelRecord &kernel) {
  Table::Row row = {kernel.name, std::to_string(kernel.trials), "-", "-",
                    kernel.summary};
  if (kernel.winner && kernel.winner->seconds > 0) {
    row[2] = fmt::format("{:.3f}", kernel.winner->seconds * 1e3);
    row[3] = fmt::format("{:.2f}x", kernel.winner->baselineSeconds /
                                        kernel.winner->seconds);
  }
  return row;
}

void printText(const std::filesystem::path &path,
               std::span<const tuner::DeviceRecord> devices) {
  fmt::print("{}{}\n", path.string(), devices.empty() ? ": no records" : "");
  for (const auto &[identity, kernels] : devices) {
    fmt::print("\n{}\n",
               printable(fmt::format("{} ({}, {} units, driver {})",
                                     identity.name, identity.api,
                                     identity.compute_units, identity.driver)));
    Table table("<>>><", {"kernel", "trials", "ms", "speed-up", "summary"});
    for (const tuner::KernelRecord &kernel : kernels)
      table.add(rowOf(kernel));
    table.print();
  }
}

} // namespace

void databaseList(const ListOptions &options) {
  const std::filesystem::path path = options.records.path();
  const std::vector<tuner::DeviceRecord> devices = tuner::listDatabase(path);
  if (options.json)
    printJson(path, devices);
  else
    printText(path, devices);
}

} // namespace tilewright::command
