// Every record as a line of JSON. The first line gives the format's version and
// the last marks the end, so a file that was cut short is noticed.

#include "runtime/Base/Error.h"
#include "runtime/System/Files.h"
#include "tools/tilewright/Database/Export.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <charconv>

namespace tilewright::command {
namespace {

using namespace tuner;
using Json = nlohmann::ordered_json;

constexpr int formatVersion = 1;

// Each of these lists a record's fields once, for writing and for reading.

void deviceFields(auto &row, const auto &field) {
  field("number", row.number);
  field("name", row.identity.name);
  field("api", row.identity.api);
  field("vendor", row.identity.vendor);
  field("hardware_id", row.identity.hardware_id);
  field("compute_units", row.identity.compute_units);
  field("driver", row.identity.driver);
  field("family", row.family);
}

void kernelFields(auto &row, const auto &field) {
  field("key", row.key);
  field("name", row.name);
  field("summary", row.summary);
  field("flops", row.flops);
  field("bytes", row.bytes);
  field("source", row.source);
}

void modelFields(auto &row, const auto &field) {
  field("name", row.name);
  field("uses", row.uses);
}

void timingFields(auto &row, const auto &field) {
  field("device", row.device);
  field("kernel", row.kernel);
  field("schedule", row.trial.schedule);
  field("generator", row.trial.generator);
  field("seconds", row.trial.seconds);
  field("baseline_seconds", row.trial.baselineSeconds);
  field("baseline", row.trial.baseline);
  field("recorded", row.recorded);
}

void winnerFields(auto &row, const auto &field) {
  timingFields(row, field);
  field("variant", row.variant);
}

void trialFields(auto &row, const auto &field) {
  timingFields(row, field);
  field("outcome", row.trial.outcome);
  field("detail", row.trial.detail);
  field("tuning_seconds", row.trial.tuningSeconds);
}

struct FieldWriter {
  void operator()(const char *name, const auto &value) const {
    line[name] = value;
  }
  void operator()(const char *name, Outcome outcome) const {
    line[name] = outcomeName(outcome);
  }
  void operator()(const char *name, const std::vector<std::byte> &bytes) const {
    line[name] = fmt::format("{:02x}", fmt::join(bytes, ""));
  }

  Json &line;
};

class Writer final : public RecordSink {
public:
  explicit Writer(const TextOutput &out) : out(out) {
    print({{"record", "tilewright"}, {"version", formatVersion}});
  }

  void onDevice(const DeviceRow &row) override {
    deviceFields(row, begin("device"));
    print(line);
  }
  void onKernel(const KernelRow &row) override {
    kernelFields(row, begin("kernel"));
    print(line);
  }
  void onModel(const ModelRow &row) override {
    modelFields(row, begin("model"));
    print(line);
  }
  void onWinner(const WinnerRow &row) override {
    winnerFields(row, begin("winner"));
    print(line);
  }
  void onRunnerUp(const WinnerRow &row) override {
    winnerFields(row, begin("runner_up"));
    print(line);
  }
  void onTrial(const TrialRow &row) override {
    trialFields(row, begin("trial"));
    print(line);
  }

  void finish() const { print({{"record", "end"}}); }

private:
  FieldWriter begin(const char *kind) {
    line = {{"record", kind}};
    return {line};
  }

  void print(const Json &json) const {
    out(json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
  }

  const TextOutput &out;
  Json line;
};

/// What is wrong with a line.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct FieldReader {
  const Json &find(const char *name, bool (Json::*isOfType)() const noexcept,
                   const char *type) const {
    const auto found = line.find(name);
    if (found == line.end() || !((*found).*isOfType)())
      throw Malformed(fmt::format("expected {} as '{}'", type, name));
    return *found;
  }

  void operator()(const char *name, std::string &value) const {
    find(name, &Json::is_string, "a string").get_to(value);
  }
  void operator()(const char *name, double &value) const {
    if (find(name, &Json::is_number, "a number").get_to(value) < 0)
      throw Malformed(fmt::format("'{}' is negative", name));
  }
  template <std::integral Integer>
  void operator()(const char *name, Integer &value) const {
    const std::uint64_t wide =
        find(name, &Json::is_number_unsigned, "a whole number");
    if (!std::in_range<Integer>(wide))
      throw Malformed(fmt::format("'{}' is too large", name));
    value = static_cast<Integer>(wide);
  }
  void operator()(const char *name,
                  std::map<std::string, std::int64_t> &counts) const {
    const Json &object = find(name, &Json::is_object, "an object");
    for (const auto &item : object.items())
      FieldReader{object}(item.key().c_str(), counts[item.key()]);
  }
  void operator()(const char *name, Outcome &outcome) const {
    const std::string text = find(name, &Json::is_string, "a string");
    if (!parseOutcome(text))
      throw Malformed(fmt::format("'{}' is not an outcome", text));
    outcome = *parseOutcome(text);
  }
  void operator()(const char *name, std::vector<std::byte> &bytes) const {
    const std::string text = find(name, &Json::is_string, "a string");
    for (std::size_t at = 0; at < text.size(); at += 2) {
      std::uint8_t value = 0;
      const char *end = &text[at] + 2;
      if (std::from_chars(&text[at], end, value, 16).ptr != end)
        throw Malformed(fmt::format("'{}' is not hexadecimal", name));
      bytes.push_back(std::byte{value});
    }
  }

  const Json &line;
};

/// Returns whether more records are due. Files may be joined end to end.
bool readRecord(std::string_view text, bool isOpen, RecordSink &sink) {
  const Json line = Json::parse(text, nullptr, false);
  if (!line.is_object())
    throw Malformed("expected a JSON object");
  const FieldReader field{line};
  std::string kind;
  field("record", kind);
  if (!isOpen && kind != "tilewright")
    throw Malformed("expected the record 'tilewright'");
  if (kind == "tilewright") {
    std::int64_t version = 0;
    field("version", version);
    if (version > formatVersion)
      throw Malformed(fmt::format("version {} is newer than version {}, so it "
                                  "needs a later Tilewright",
                                  version, formatVersion));
  } else if (DeviceRow device; kind == "device") {
    deviceFields(device, field);
    sink.onDevice(device);
  } else if (KernelRow kernel; kind == "kernel") {
    kernelFields(kernel, field);
    sink.onKernel(kernel);
  } else if (ModelRow model; kind == "model") {
    modelFields(model, field);
    sink.onModel(model);
  } else if (WinnerRow winner; kind == "winner" || kind == "runner_up") {
    winnerFields(winner, field);
    sink.onWinner(winner);
  } else if (TrialRow trial; kind == "trial") {
    trialFields(trial, field);
    sink.onTrial(trial);
  } else if (kind != "end") {
    throw Malformed(fmt::format("'{}' is not a kind of record", kind));
  }
  return kind != "end";
}

} // namespace

void exportJsonLines(const std::filesystem::path &database,
                     const RecordFilter &filter, const TextOutput &out) {
  Writer writer(out);
  readRecords(database, filter, writer);
  writer.finish();
}

void readJsonLines(const std::filesystem::path &path, RecordSink &sink) {
  const MappedFile file(path);
  std::string_view rest(reinterpret_cast<const char *>(file.bytes().data()),
                        file.bytes().size());
  std::optional<bool> isOpen;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    try {
      if (line.find_first_not_of(" \t\r") != std::string_view::npos)
        isOpen = readRecord(line, isOpen.value_or(false), sink);
    } catch (const Malformed &error) {
      throw Error(Fault::Input,
                  fmt::format("{}:{}: {}; import takes the JSON Lines that "
                              "'tilewright db export' writes",
                              path.string(), number, error.what()));
    }
  }
  if (isOpen.value_or(true))
    throw Error(Fault::Input, path.string() + ": the file ends before its last "
                                              "record; export it again");
}

} // namespace tilewright::command
