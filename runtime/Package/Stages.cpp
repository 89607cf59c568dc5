// Finds what each stage depends on, so that a run evaluates no more than that.

#include "runtime/Package/Stages.h"

#include "runtime/Package/Extents.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace tilewright {
namespace {

using Numbers = std::vector<std::uint32_t>;

void findPlanNeeds(const format::ProgramT &program, StageOutline &outline) {
  Numbers roots;
  std::set<std::uint32_t> slots;
  for (std::size_t i = outline.firstStep; i < outline.endStep; ++i) {
    const format::StepT &step = *program.steps[i];
    roots.insert(roots.end(), step.sizes.begin(), step.sizes.end());
    for (const format::Place &place : step.places)
      if (place.space() == format::Space::Slot)
        slots.insert(place.index());
  }
  for (std::size_t i = outline.firstLifetime; i < outline.endLifetime; ++i)
    roots.push_back(program.lifetimes[i].bytes());
  for (const format::Claim &claim : outline.stage->claims)
    roots.push_back(claim.bytes());
  for (const auto &condition : outline.stage->conditions)
    roots.insert(roots.end(), {condition->left, condition->right});
  outline.symbols = findSymbols(program.extents, roots);
  outline.extents = findNeeded(program.extents, roots);
  outline.slots.assign(slots.begin(), slots.end());
}

Numbers controlRoots(const format::StageT &stage) {
  Numbers roots;
  for (const auto &given : stage.givens)
    if (given->extent >= 0)
      roots.push_back(given->extent);
  if (!stage.jump)
    return roots;
  if (stage.jump->unless >= 0)
    roots.push_back(stage.jump->unless);
  for (const format::Assignment &assignment : stage.jump->assignments)
    roots.push_back(assignment.extent());
  return roots;
}

bool usesComputed(const format::ProgramT &program,
                  std::span<const std::uint32_t> roots) {
  if (program.computed.empty())
    return false;
  const std::vector<std::size_t> symbols = findSymbols(program.extents, roots);
  return !symbols.empty() && symbols.back() >= program.dimensions.size();
}

} // namespace

std::vector<StageOutline> outlineStages(const format::ProgramT &program) {
  if (!isStaged(program)) {
    StageOutline whole{.endStep = program.steps.size(),
                       .endLifetime = program.lifetimes.size()};
    whole.symbols.resize(program.dimensions.size());
    std::iota(whole.symbols.begin(), whole.symbols.end(), 0);
    return {whole};
  }
  std::vector<StageOutline> outlines;
  for (const auto &stage : program.stages) {
    StageOutline outline{
        .stage = stage.get(),
        .firstStep = outlines.empty() ? 0 : outlines.back().endStep,
        .endStep = stage->end_step,
        .firstLifetime = outlines.empty() ? 0 : outlines.back().endLifetime,
        .endLifetime = stage->end_lifetime,
        .controlExtents = findNeeded(program.extents, controlRoots(*stage))};
    findPlanNeeds(program, outline);
    outlines.push_back(std::move(outline));
  }
  return outlines;
}

bool isLate(const format::ProgramT &program, const format::PortT &port,
            std::size_t axis) {
  return !port.extents.empty() &&
         usesComputed(program, std::span(port.extents).subspan(axis, 1));
}

bool isLate(const format::ProgramT &program, const format::PortT &port) {
  return usesComputed(program, port.extents);
}

} // namespace tilewright
