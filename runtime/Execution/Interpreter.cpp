// The host runs ahead of the device, even round a loop, until it needs a value
// that a kernel computes.

#include "runtime/Execution/Interpreter.h"

#include "runtime/Base/Stopwatch.h"
#include "runtime/Check/Example.h"

#include <random>

namespace tilewright {
namespace {

constexpr std::size_t maxGifts = 4096;

} // namespace

void Interpreter::give(const format::GivenT &given,
                       const ShapedProgram &shaped) {
  std::size_t bytes = sizeof(std::uint64_t);
  if (given.extent >= 0) {
    gifts.push_back(shaped.valueOf(given.extent));
    bytes = sizeof(std::int32_t);
  } else {
    if (!entropy)
      entropy = std::random_device()();
    const std::uint64_t stream = seed.value_or(given.has_seed ? 0 : *entropy);
    gifts.push_back(randomBits(randomBits(stream, given.seed), draws++));
  }
  if (!workplace->slots.holds(given.slot, bytes))
    throw outgrown();
  launcher->queue().write(
      workplace->slots.find(given.slot),
      std::as_bytes(std::span(&gifts.back(), 1)).first(bytes));
}

/// A fault comes first, as it may be why a value is wrong.
void Interpreter::wait(FaultWords &faults) {
  if (!faults.empty())
    faults.fetch(launcher->queue());
  launcher->finish();
  gifts.clear();
  faults.check();
}

void Interpreter::read(const format::ReadingT &reading, FaultWords &faults,
                       ShapedProgram &shaped) {
  words.resize(reading.symbols.size());
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(words));
  if (!workplace->slots.holds(reading.slot, bytes.size()))
    throw outgrown();
  launcher->queue().read(workplace->slots.find(reading.slot), bytes);
  wait(faults);
  for (std::size_t i = 0; i < words.size(); ++i)
    shaped.assign(reading.symbols[i], words[i]);
}

void Interpreter::jump(const format::JumpT &jump, ShapedProgram &shaped) {
  assigned.clear();
  for (const format::Assignment &assignment : jump.assignments)
    assigned.push_back(shaped.valueOf(assignment.extent()));
  for (std::size_t i = 0; i < assigned.size(); ++i)
    shaped.assign(jump.assignments[i].symbol(), assigned[i]);
  for (const format::Swap &swap : jump.swaps)
    workplace->slots.swap(swap.first(), swap.second());
}

void Interpreter::run(Workplace::Groundwork &groundwork, ShapedProgram &shaped,
                      const Observer &observe) {
  gifts.clear();
  Stopwatch sincePoll;
  for (std::size_t at = 0; at < groundwork.stations.size();) {
    Workplace::Station &station = groundwork.stations[at];
    const StageOutline &outline = station.outline;
    const format::StageT &stage = *outline.stage;
    shaped.refresh(outline.controlExtents);
    if (outline.needsPlan()) {
      const Workplace::BoundPlan &bound = workplace->prepare(station, shaped);
      workplace->writeSymbols(bound);
      for (const auto &given : stage.givens)
        give(*given, shaped);
      for (std::size_t i = outline.firstStep; i < outline.endStep; ++i) {
        launcher->launch(i, bound.binding.steps[i - outline.firstStep],
                         bound.plan);
        if (observe)
          observe(i, bound);
      }
    }

    if (stage.reading)
      read(*stage.reading, groundwork.faults, shaped);
    if (!stage.jump ||
        (stage.jump->unless >= 0 && shaped.valueOf(stage.jump->unless) != 0)) {
      ++at;
      continue;
    }
    jump(*stage.jump, shaped);
    if (std::exchange(at, stage.jump->stage) < stage.jump->stage)
      continue;
    if (launcher->isFull() || gifts.size() > maxGifts)
      wait(groundwork.faults);
    if (shouldStop && sincePoll.seconds() > pollSeconds) {
      if (shouldStop())
        throw Error(Fault::Cancelled, "the run was cancelled");
      sincePoll = {};
    }
  }
  shaped.conclude();
}

} // namespace tilewright
