// A random walk, so that a new knob or strategy is drawn with no change here.

#include "test/unit/compiler/RandomSchedules.h"

#include "compiler/Strategies/Direct/Direct.h"
#include "compiler/Strategies/GroupProduct/GroupProduct.h"

#include <bit>

namespace tilewright::test {

using namespace mlir::tw;

namespace {

/// Far from any that a heuristic would list.
Schedule wildDirect(const ScheduleSpace &space, Dice &dice) {
  auto below = [&](int64_t limit) { return dice.between(0, limit - 1); };
  while (true) {
    Direct schedule(space.formula);
    schedule.vectorLoop = below(space.formula.parallelLoops + 1) - 1;
    schedule.vectorWidth = int64_t(1) << below(5);
    for (auto [loop, size] : llvm::enumerate(schedule.tile))
      size = int64_t(loop) == schedule.vectorLoop
                 ? 1 + below(3 * schedule.vectorWidth)
                 : 1 + below(2) * below(4);
    for (int64_t &block : schedule.block)
      block = 1 + below(2) * below(8);
    for (Sizes *order : {&schedule.order, &schedule.taskOrder})
      llvm::shuffle(order->begin(), order->end(), dice.generator);
    schedule.group = int64_t(1) << below(
                         std::bit_width(uint64_t(space.profile.maxGroupSize)));
    schedule.slice = below(2) * (1 + below(12));
    for (const Knob &knob : schedule.knobs())
      if (knob.kind == Knob::Flag)
        knob.set(below(5) < 3 ? 1 : 0);
    if (schedule.tidy(space); space.contains(schedule))
      return schedule;
  }
}

std::optional<Schedule> walk(const ScheduleSpace &space, Dice &dice,
                             Schedules choices, int64_t steps) {
  std::optional<Schedule> schedule;
  while (steps > 0 && !choices.empty()) {
    std::swap(choices[dice.generator() % choices.size()], choices.back());
    if (!space.contains(choices.back()) || choices.back() == schedule) {
      choices.pop_back();
      continue;
    }
    schedule = choices.back();
    choices = (*schedule)->changes(space);
    --steps;
  }
  return schedule;
}

std::optional<Schedule> drawOf(const Schedule &strategy,
                               const ScheduleSpace &space, Dice &dice) {
  if (strategy->name() == "direct" && !space.formula.scatters())
    return walk(space, dice, {wildDirect(space, dice)}, dice.between(1, 2));
  Schedules starts;
  if (strategy->name() == "group_product" &&
      space.profile.kind != format::DeviceKind::Cpu && dice.between(0, 2) == 0)
    starts = static_cast<const GroupProduct &>(*strategy).list(space,
                                                               /*isDeep=*/true);
  if (starts.empty())
    starts = strategy->candidates(space, 1000);
  return walk(space, dice, starts, dice.between(1, 12));
}

} // namespace

std::optional<Schedule> drawSchedule(const ScheduleSpace &space, Dice &dice,
                                     llvm::StringRef strategy) {
  Schedules strategies = allStrategies().vec();
  llvm::shuffle(strategies.begin(), strategies.end(), dice.generator);
  for (const Schedule &blank : strategies)
    if (strategy.empty() ? !space.isForeign(blank) : blank->name() == strategy)
      if (std::optional<Schedule> schedule = drawOf(blank, space, dice))
        return schedule;
  return std::nullopt;
}

int64_t knobOf(const Schedule &schedule, llvm::StringRef name) {
  for (const Knob &knob : schedule.knobs())
    if (knob.name == name)
      return knob.get().back();
  return 0;
}

} // namespace tilewright::test
