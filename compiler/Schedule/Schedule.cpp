// Knobs' values, and schedules to and from their text.

#include "compiler/Schedule/Schedule.h"

#include "compiler/Schedule/FlatSchedules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace mlir::tw {
namespace {

bool consume(StringRef &text, StringRef word) {
  return (text = text.ltrim()).consume_front(word);
}

/// Reads `true`, `false`, a number or a list of numbers.
bool readValues(StringRef &text, Sizes &values) {
  if (bool isOn = consume(text, "true"); isOn || consume(text, "false")) {
    values.push_back(isOn ? 1 : 0);
    return true;
  }
  bool isList = consume(text, "[");
  if (isList && consume(text, "]"))
    return true;
  do {
    if ((text = text.ltrim()).consumeInteger(10, values.emplace_back()))
      return false;
  } while (isList && consume(text, ","));
  return !isList || consume(text, "]");
}

/// Reads `name = values, ...>`.
bool readSettings(StringRef text, Settings &settings) {
  for (bool more = !text.starts_with(">"); more; more = consume(text, ",")) {
    auto [name, rest] = text.split('=');
    if (!readValues(text = rest, settings[name.trim()]))
      return false;
  }
  return text.trim() == ">";
}

Flaw apply(Settings settings, Strategy &strategy) {
  for (const Knob &knob : strategy.knobs()) {
    auto entry = settings.extract(knob.name);
    if (!entry)
      continue;
    const Sizes &values = entry.mapped();
    if ((!knob.isList() && values.size() != 1) ||
        !llvm::all_of(values, std::bind_front(&Knob::admits, knob)))
      return fmt::format(
          "expected {} from {} to {} for {}, found {}",
          knob.kind == Knob::PowerOfTwo ? "a power of two" : "a number",
          knob.lowest, knob.highest, knob.name.str(), fmt::join(values, ", "));
    knob.set(values);
  }
  if (settings.empty())
    return std::nullopt;
  return fmt::format("expected a knob of {}, found {}", strategy.name().str(),
                     settings.begin()->first.str());
}

} // namespace

Sizes Knob::get() const {
  return std::visit([](const auto *value) { return Sizes{*value}; }, place);
}

void Knob::set(ArrayRef<int64_t> values) const {
  std::visit(llvm::makeVisitor([&](Sizes *list) { list->assign(values); },
                               [&](auto *value) { *value = values.front(); }),
             place);
}

bool Knob::admits(int64_t value) const {
  return value >= lowest && value <= highest &&
         (kind != PowerOfTwo || llvm::isPowerOf2_64(value));
}

bool Knob::isTurned() const {
  return isList() ? !get().empty() : get().front() != lowest;
}

Schedule::Schedule(std::unique_ptr<Strategy> owned)
    : strategy(std::move(owned)), spelling(strategy->name().str() + "<") {
  const char *joint = "";
  for (const Knob &knob : knobs()) {
    if (!knob.isTurned())
      continue;
    spelling.append(std::exchange(joint, ", ")).append(knob.name).append(" = ");
    spelling += knob.kind == Knob::Flag ? "true"
                : knob.isList()         ? fmt::to_string(knob.get())
                                        : fmt::to_string(knob.get().front());
  }
  spelling += '>';
}

std::optional<Schedule> Schedule::parse(StringRef text,
                                        std::string *complaint) {
  auto [name, rest] = text.trim().split('<');
  Settings settings;
  Flaw flaw = "expected a strategy and its knobs, found " + text.str();
  if (readSettings(rest, settings)) {
    if (name == flatScheduleName)
      name = migrateFlatSchedule(settings);
    for (const Schedule &blank : allStrategies())
      if (blank->name() == name)
        if (auto strategy = blank->clone();
            !(flaw = apply(settings, *strategy)))
          return Schedule(std::move(strategy));
  }
  if (complaint)
    *complaint = *flaw;
  return std::nullopt;
}

int64_t Schedule::vectorLoop() const {
  for (const Knob &knob : knobs())
    if (knob.kind == Knob::VectorLoop)
      return knob.get().front();
  return noLoop;
}

} // namespace mlir::tw
