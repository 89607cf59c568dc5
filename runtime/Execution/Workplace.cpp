// A new plan takes over the launches of one that is no longer wanted, as a
// driver sets arguments faster than it makes the objects that hold them.

#include "runtime/Execution/Workplace.h"

#include <algorithm>
#include <array>

namespace tilewright {
namespace {

constexpr std::size_t rememberedPlans = 8;

} // namespace

std::uint64_t Workplace::generation() const {
  return arenas.generation() + scratch.generation() + symbols.generation();
}

Workplace::Groundwork &Workplace::groundworkOf(std::size_t program) {
  if (!groundworks.contains(program)) {
    const format::ProgramT &source = *model->programs()[program];
    groundworks.emplace(program, Groundwork{program, StepKinds(source),
                                            FaultWords(source, model->kernels(),
                                                       model->device())});
  }
  return groundworks.at(program);
}

void Workplace::addPlan(std::size_t program, const ShapedProgram &shaped) {
  Groundwork &groundwork = groundworkOf(program);
  plans.push_front({&groundwork, shaped,
                    Plan(shaped, groundwork.kinds, model->kernels(),
                         model->device().info())});
  if (plans.size() > rememberedPlans) {
    if (plans.back().groundwork == &groundwork)
      plans.front().steps = std::move(plans.back().steps);
    plans.pop_back();
  }
  plans.front().steps.resize(shaped.program().steps.size());
}

Workplace::BoundPlan &Workplace::prepare(std::size_t program,
                                         const ShapedProgram &shaped) {
  const auto known = std::ranges::find_if(plans, [&](const BoundPlan &other) {
    return other.groundwork->program == program &&
           other.shaped.inputShapes() == shaped.inputShapes();
  });
  if (known == plans.end())
    addPlan(program, shaped);
  else
    plans.splice(plans.begin(), plans, known);
  BoundPlan &bound = plans.front();
  if (bound.generation == generation())
    return bound;

  const Device &device = model->device();
  arenas.reserve(device, bound.plan.arenas().bufferBytes());
  scratch.reserve(device, bound.plan.scratchBytes());
  if (const std::uint64_t bytes = bound.plan.symbolBytes().size(); bytes > 0)
    symbols.reserve(device, std::array{bytes});
  for (std::size_t i = 0; i < bound.steps.size(); ++i)
    bound.steps[i] =
        bind(bound, i, operandsOf(bound, i), std::move(bound.steps[i]));
  bound.generation = generation();
  return bound;
}

std::vector<Location> Workplace::operandsOf(const BoundPlan &bound,
                                            std::size_t step) const {
  const format::StepT &source = *bound.shaped.program().steps[step];
  std::vector<Location> operands(source.places.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    operands[i] =
        source.places[i].space() == format::Space::Weight
            ? model->weights().find(bound.groundwork->program, step, i)
            : find(bound, source.places[i]);
    operands[i].offset += insetOf(source, i);
  }
  return operands;
}

Dispatches Workplace::bind(const BoundPlan &bound, std::size_t step,
                           std::span<const Location> operands,
                           Dispatches spare) const {
  if (!bound.plan.runs(step))
    return {};
  const format::StepT &source = *bound.shaped.program().steps[step];
  const LoadedKernel &loaded = model->kernels()[source.kernel];
  StepMemory memory{operands, scratch.buffers(),
                    bound.groundwork->faults.find(step)};
  if (!source.sizes.empty())
    memory.symbols = {symbols.buffers().front().get(),
                      bound.plan.symbolOffset(step)};
  try {
    return loaded.code.bind(model->device().info(), bound.plan.sizesOf(step),
                            memory, std::move(spare));
  } catch (const Error &error) {
    if (source.sizes.empty())
      throw;
    throw bound.shaped.refusal(source, error.what(), error.fault());
  }
}

void Workplace::writeSymbols(const BoundPlan &bound, Queue &queue) const {
  if (!bound.plan.symbolBytes().empty())
    queue.write({symbols.buffers().front().get(), 0}, bound.plan.symbolBytes());
}

} // namespace tilewright
