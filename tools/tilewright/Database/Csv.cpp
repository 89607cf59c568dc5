// One row for each trial, for spreadsheets and data frames.

#include "tools/tilewright/Database/Export.h"

#include <fmt/core.h>

#include <chrono>

namespace tilewright::command {
namespace {

using namespace tuner;

constexpr std::string_view headings =
    "device,api,vendor,hardware_id,compute_units,driver,kernel,key,summary,"
    "flops,bytes,schedule,generator,outcome,detail,seconds,baseline_seconds,"
    "baseline,tuning_seconds,recorded,winner\r\n";

/// A spreadsheet would take some texts for formulas, even in quotes.
std::string cell(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool looksLikeFormula =
      first != std::string_view::npos &&
      std::string_view("=+-@\t\r\n").find(text[first]) !=
          std::string_view::npos;
  std::string quoted = looksLikeFormula ? "\"'" : "\"";
  for (const char letter : text)
    quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

class CsvWriter final : public TrialSink {
public:
  explicit CsvWriter(const TextOutput &out) : out(out) { out(headings); }

  void onWinner(const WinnerRow &row) override {
    winners[{row.device, row.kernel, row.trial.baseline}] = row.trial;
  }

  void onTrial(const TrialRow &row) override {
    const format::DeviceIdentityT &device = devices.at(row.device);
    const KernelRow &kernel = kernels.at(row.kernel);
    const Trial &trial = row.trial;
    const auto time = [&](double seconds) {
      return trial.outcome == Outcome::Ok ? fmt::format("{}", seconds) : "";
    };
    out(fmt::format("{},{},{},{},{},{},", cell(device.name), cell(device.api),
                    cell(device.vendor), cell(device.hardware_id),
                    device.compute_units, cell(device.driver)));
    out(fmt::format("{},{},{},{},{},", cell(kernel.name), cell(kernel.key),
                    cell(kernel.summary), kernel.flops, kernel.bytes));
    out(fmt::format(
        "{},{},{},{},{},{},{},{},{},{:d}\r\n", cell(trial.schedule),
        trial.generator, outcomeName(trial.outcome), cell(trial.detail),
        time(trial.seconds), time(trial.baselineSeconds), cell(trial.baseline),
        trial.tuningSeconds, timestampText(row.recorded), hasWon(row)));
  }

private:
  bool hasWon(const TrialRow &row) const {
    const auto winner =
        winners.find({row.device, row.kernel, row.trial.baseline});
    return winner != winners.end() &&
           winner->second.schedule == row.trial.schedule &&
           winner->second.seconds == row.trial.seconds;
  }

  const TextOutput &out;
  std::map<std::tuple<std::int64_t, std::string, std::string>, Trial> winners;
};

} // namespace

std::string timestampText(std::int64_t secondsSince1970) {
  using namespace std::chrono;
  const sys_seconds time{seconds(secondsSince1970)};
  const sys_days day = floor<days>(time);
  const year_month_day date(day);
  const hh_mm_ss clock(time - day);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z", int(date.year()),
                     unsigned(date.month()), unsigned(date.day()),
                     clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count());
}

void exportCsv(const std::filesystem::path &database,
               const RecordFilter &filter, const TextOutput &out) {
  CsvWriter writer(out);
  readRecords(database, filter, writer);
}

} // namespace tilewright::command
