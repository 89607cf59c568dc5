// A new plan takes over the launches of one that is no longer wanted, as a
// driver sets arguments faster than it makes the objects that hold them. Where
// a cache has only grown a little, most of them stay as they are.

#include "runtime/Execution/Workplace.h"

#include "runtime/Base/Arithmetic.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <array>

namespace tilewright {
namespace {

/// For each stage.
constexpr std::size_t rememberedPlans = 8;

} // namespace

std::uint64_t Workplace::generation() const {
  return arenas.generation() + scratch.generation() + symbols.generation();
}

Workplace::Groundwork &Workplace::groundworkOf(std::size_t program) {
  if (groundworks.contains(program))
    return groundworks.at(program);
  const format::ProgramT &source = *model->programs()[program];
  Groundwork &groundwork =
      groundworks
          .emplace(program,
                   Groundwork{program, FaultWords(source, model->kernels(),
                                                  model->device())})
          .first->second;
  for (const StageOutline &outline : outlineStages(source))
    groundwork.stations.push_back(
        {&groundwork, outline, StepKinds(source, outline)});
  return groundwork;
}

Workplace::BoundPlan &Workplace::findPlan(Station &station,
                                          ShapedProgram &shaped) {
  const StageOutline &outline = station.outline;
  std::list<BoundPlan> &plans = station.plans;
  const auto valueOf = [&](std::size_t number) {
    return shaped.symbol(number);
  };
  const auto known = std::ranges::find_if(plans, [&](const BoundPlan &other) {
    return std::ranges::equal(other.key, outline.symbols, {}, {}, valueOf);
  });
  if (known != plans.end()) {
    plans.splice(plans.begin(), plans, known);
    return plans.front();
  }

  shaped.enter(outline);
  std::vector<std::int64_t> key(outline.symbols.size());
  std::ranges::transform(outline.symbols, key.begin(), valueOf);
  plans.push_front(
      {&station, std::move(key),
       Plan(shaped, outline, station.kinds, model->kernels(),
            model->device().info(),
            plans.size() == rememberedPlans ? &plans.back().plan : nullptr)});
  if (plans.size() > rememberedPlans) {
    launcher->finish();
    forgetSymbols();
    Binding &binding = plans.front().binding = std::move(plans.back().binding);
    if (std::exchange(binding.isInherited, true))
      binding.generation.reset();
    plans.front().earlier.steps = std::move(plans.back().earlier.steps);
    plans.pop_back();
  }
  return plans.front();
}

bool Workplace::isCurrent(const Binding &binding,
                          const StageOutline &outline) const {
  return binding.generation == generation() && !binding.isInherited &&
         std::ranges::equal(
             binding.slots, outline.slots, {}, {},
             [&](std::uint32_t slot) { return slots.identity(slot); });
}

void Workplace::rebind(BoundPlan &bound, const ShapedProgram &shaped) {
  const StageOutline &outline = bound.station->outline;
  const Device &device = model->device();
  launcher->finish();
  forgetSymbols();
  arenas.reserve(device, bound.plan.arenas().bufferBytes());
  scratch.reserve(device, bound.plan.scratchBytes());
  if (const std::uint64_t bytes = bound.plan.symbolBytes().size(); bytes > 0)
    symbols.reserve(device, std::array{bytes});

  Binding &binding = bound.binding;
  const bool isStale =
      std::exchange(binding.generation, std::nullopt) != generation();
  const auto hasMoved = [&](const format::Place &place) {
    return place.space() == format::Space::Slot &&
           slots.identity(place.index()) !=
               binding.slots[std::ranges::lower_bound(outline.slots,
                                                      place.index()) -
                             outline.slots.begin()];
  };
  binding.steps.resize(outline.endStep - outline.firstStep);
  for (std::size_t i = outline.firstStep; i < outline.endStep; ++i)
    if (Dispatches &own = binding.steps[i - outline.firstStep];
        isStale || (binding.isInherited && !bound.plan.isUnchanged(i)) ||
        std::ranges::any_of(shaped.program().steps[i]->places, hasMoved))
      own =
          bind(bound, shaped, i, operandsOf(bound, shaped, i), std::move(own));
  binding.isInherited = false;
  binding.slots.clear();
  for (const std::uint32_t slot : outline.slots)
    binding.slots.push_back(slots.identity(slot));
  binding.generation = generation();
}

Workplace::BoundPlan &Workplace::prepare(Station &station,
                                         ShapedProgram &shaped) {
  BoundPlan &bound = findPlan(station, shaped);
  for (const auto &[slot, bytes] : bound.plan.claims())
    if (!slots.holds(slot, bytes)) {
      launcher->finish();
      slots.reserve(model->device(), slot, bytes);
    }
  if (!isCurrent(bound.binding, station.outline) &&
      bound.binding.generation == generation() && !bound.binding.isInherited)
    std::swap(bound.binding, bound.earlier);
  if (!isCurrent(bound.binding, station.outline))
    rebind(bound, shaped);
  return bound;
}

Location Workplace::find(const BoundPlan &bound,
                         const format::Place &place) const {
  return place.space() == format::Space::Slot
             ? slots.find(place.index())
             : bound.plan.arenas().find(place, arenas.buffers());
}

std::vector<Location> Workplace::operandsOf(const BoundPlan &bound,
                                            const ShapedProgram &shaped,
                                            std::size_t step) const {
  const format::StepT &source = *shaped.program().steps[step];
  std::vector<Location> operands(source.places.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const format::Place &place = source.places[i];
    if (place.space() == format::Space::Slot &&
        !slots.holds(place.index(),
                     insetOf(source, i) + bound.plan.operandsOf(step).bytes[i]))
      throw outgrown();
    operands[i] =
        place.space() == format::Space::Weight
            ? model->weights().find(bound.station->groundwork->program, step, i)
            : find(bound, place);
    operands[i].offset += insetOf(source, i);
  }
  return operands;
}

Dispatches Workplace::bind(const BoundPlan &bound, const ShapedProgram &shaped,
                           std::size_t step, std::span<const Location> operands,
                           Dispatches spare) const {
  if (!bound.plan.runs(step))
    return {};
  const format::StepT &source = *shaped.program().steps[step];
  const LoadedKernel &loaded = model->kernels()[source.kernel];
  StepMemory memory{operands, scratch.buffers(),
                    bound.station->groundwork->faults.find(step)};
  if (!source.sizes.empty())
    memory.symbols = {symbols.buffers().front().get(),
                      bound.plan.symbolOffset(step)};
  try {
    return loaded.code.bind(model->device().info(), bound.plan.sizesOf(step),
                            memory, std::move(spare));
  } catch (const Error &error) {
    if (source.sizes.empty())
      throw;
    throw shaped.refusal(source, error.what(), error.fault());
  }
}

void Workplace::writeSymbols(const BoundPlan &bound) {
  if (!bound.plan.symbolBytes().empty() &&
      std::exchange(written, &bound) != &bound)
    launcher->queue().write({symbols.buffers().front().get(), 0},
                            bound.plan.symbolBytes());
}

} // namespace tilewright
