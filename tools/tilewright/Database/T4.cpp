// Trials in the T4 results format, version 1.0.0, which other autotuners share.
// It describes one search space, so it holds one kernel on one device.

#include "runtime/Base/Error.h"
#include "tools/tilewright/Database/Export.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <regex>
#include <set>

namespace tilewright::command {
namespace {

using namespace tuner;
using Json = nlohmann::ordered_json;

const char *invalidityOf(Outcome outcome) {
  switch (outcome) {
  case Outcome::Ok:
    return "correct";
  case Outcome::BuildFailed:
    return "compile";
  case Outcome::WrongResult:
    return "correctness";
  case Outcome::Timeout:
    return "timeout";
  case Outcome::RunFailed:
  case Outcome::Crashed:
    break;
  }
  return "runtime";
}

/// The strategy that a schedule's text names, and each `name = value` of it; a
/// list as name_0, name_1, ...
Json configurationOf(const std::string &schedule) {
  static const std::regex choice(R"((\w+) = (\[[^\]]*\]|[-\w]+))");
  Json configuration = {{"strategy", schedule.substr(0, schedule.find('<'))}};
  for (std::sregex_iterator at(schedule.begin(), schedule.end(), choice), end;
       at != end; ++at) {
    const Json value = Json::parse(at->str(2), nullptr, false);
    if (!value.is_array())
      configuration[at->str(1)] =
          value.is_discarded() ? Json(at->str(2)) : value;
    for (std::size_t i = 0; value.is_array() && i < value.size(); ++i)
      configuration[fmt::format("{}_{}", at->str(1), i)] = value[i];
  }
  return configuration;
}

Json resultOf(const TrialRow &row) {
  const Trial &trial = row.trial;
  Json runtimes = Json::array();
  Json measurements = Json::array();
  if (trial.outcome == Outcome::Ok) {
    runtimes.push_back(trial.seconds * 1e3);
    for (const auto &[name, seconds] :
         {std::pair("time", trial.seconds),
          std::pair("baseline_time", trial.baselineSeconds)})
      measurements.push_back(
          {{"name", name}, {"value", seconds * 1e3}, {"unit", "ms"}});
  }
  return {{"timestamp", timestampText(row.recorded)},
          {"configuration", configurationOf(trial.schedule)},
          {"times",
           {{"framework", trial.tuningSeconds * 1e3}, {"runtimes", runtimes}}},
          {"invalidity", invalidityOf(trial.outcome)},
          {"correctness", trial.outcome == Outcome::Ok ? 1 : 0},
          {"measurements", measurements},
          {"objectives", Json::array({"time"})}};
}

/// A schedule's text leaves out the choices that have their usual values, but
/// readers expect every parameter in every result.
void completeConfigurations(Json &results) {
  const std::set<std::string> factors{"group", "team", "split"};
  Json usual = Json::object();
  for (const Json &result : results)
    for (const auto &choice : result["configuration"].items())
      usual[choice.key()] = choice.value().is_boolean()
                                ? Json(false)
                                : Json(factors.contains(choice.key()) ? 1 : 0);
  for (Json &result : results) {
    Json complete = usual;
    complete.update(result["configuration"]);
    result["configuration"] = complete;
  }
}

struct Collector final : TrialSink {
  void onTrial(const TrialRow &row) override {
    const auto [space, isNew] = spaces.try_emplace({row.device, row.kernel});
    if (isNew)
      space->second = {{"schema_version", "1.0.0"},
                       {"metadata",
                        {{"timeunit", "milliseconds"},
                         {"device_name", devices.at(row.device).name},
                         {"driver", devices.at(row.device).driver},
                         {"kernel_name", kernels.at(row.kernel).name},
                         {"kernel_summary", kernels.at(row.kernel).summary}}}};
    if (spaces.size() == 1)
      space->second["results"].push_back(resultOf(row));
  }

  std::map<std::pair<std::int64_t, std::string>, Json> spaces;
};

} // namespace

void exportT4(const std::filesystem::path &database, const RecordFilter &filter,
              const TextOutput &out) {
  Collector collector;
  readRecords(database, filter, collector);
  if (collector.spaces.size() != 1)
    throw Error(Fault::Usage,
                fmt::format("{}: T4 holds the trials of one kernel on one "
                            "device, but there are {} such sets; choose with "
                            "--kernel and --device",
                            database.string(), collector.spaces.size()));
  completeConfigurations(collector.spaces.begin()->second["results"]);
  out(collector.spaces.begin()->second.dump(1, ' ', false,
                                            Json::error_handler_t::replace) +
      '\n');
}

} // namespace tilewright::command
