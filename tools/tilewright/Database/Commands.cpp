// The subcommands of `tilewright db` that move records: into a database, out of
// one, or away.

#include "tools/tilewright/Database/Commands.h"

#include "runtime/Base/Error.h"
#include "runtime/Base/Text.h"
#include "runtime/Database/DatabaseReader.h"
#include "runtime/System/Files.h"
#include "tools/Console/Duration.h"
#include "tools/Console/Outputs.h"
#include "tools/Console/WrittenDatabase.h"
#include "tools/tilewright/Database/Export.h"
#include "tools/tilewright/Report/Report.h"
#include "tuner/Database/Merge.h"
#include "tuner/Database/Prune.h"
#include "tuner/Database/Tables.h"

#include <fmt/core.h>

namespace tilewright::command {
namespace {

using Paths = std::vector<std::filesystem::path>;
using Exporter = void (*)(const std::filesystem::path &,
                          const tuner::RecordFilter &, const TextOutput &);

void exportWith(Exporter exporter, const ExportOptions &options) {
  constexpr std::size_t bufferBytes = 1 << 16;
  const std::filesystem::path database = options.records.path();
  tuner::requireDatabase(database);
  if (options.output.empty())
    return exporter(database, options.records.filter,
                    [](std::string_view text) {
                      std::fwrite(text.data(), 1, text.size(), stdout);
                    });
  checkOutput(options.output, {database});
  AtomicFile file(options.output);
  std::string pending;
  exporter(database, options.records.filter, [&](std::string_view text) {
    if (pending.append(text).size() < bufferBytes)
      return;
    file.write(std::as_bytes(std::span(pending)));
    pending.clear();
  });
  file.write(std::as_bytes(std::span(pending)));
  file.commit();
}

} // namespace

std::filesystem::path RecordChoice::path() const {
  if (database.empty())
    return defaultDatabasePath();
  tuner::requireDatabase(database);
  return database;
}

void databaseMerge(const MergeOptions &options) {
  tuner::mergeDatabases(Paths(options.inputs.begin(), options.inputs.end()),
                        databaseToWrite(options.output));
}

void databaseImport(const MergeOptions &options) {
  tuner::mergeRecords(Paths(options.inputs.begin(), options.inputs.end()),
                      databaseToWrite(options.output), readJsonLines);
}

void databaseExport(const ExportOptions &options) {
  const bool isCsv = options.format.empty()
                         ? hasExtension(options.output, ".csv")
                         : options.format == "csv";
  exportWith(isCsv                    ? exportCsv
             : options.format == "t4" ? exportT4
                                      : exportJsonLines,
             options);
}

void databaseReport(const ExportOptions &options) {
  exportWith(writeReport, options);
}

void databasePrune(const PruneOptions &options) {
  tuner::PruneOptions prune{.filter = options.records.filter,
                            .removesWinners = options.removesWinners,
                            .isDryRun = options.isDryRun};
  if (!options.olderThan.empty())
    prune.olderThan =
        parseDuration(options.olderThan, "--older-than", "12h or 90d");
  const tuner::Pruned pruned =
      tuner::pruneDatabase(options.records.database.empty() && !options.isDryRun
                               ? databaseToWrite("")
                               : options.records.path(),
                           prune);
  fmt::print("{} {} trials and {} winners\n",
             options.isDryRun ? "Would remove" : "Removed", pruned.trials,
             pruned.winners);
}

} // namespace tilewright::command
