// A package is checked only at its typical shapes when it is opened, so each
// plan checks again that every tensor fits where it is put.

#include "runtime/Execution/Plan.h"

#include "runtime/Base/Arithmetic.h"

#include <algorithm>

namespace tilewright {
namespace {

bool writesNothing(const format::KernelT &kernel, const OperandSizes &sizes) {
  bool hasOutput = false;
  for (std::size_t i = 0; i < kernel.operands.size(); ++i)
    if (isWritten(*kernel.operands[i])) {
      if (sizes.bytes[i] != 0)
        return false;
      hasOutput = true;
    }
  return hasOutput;
}

} // namespace

Error outgrown() {
  return {Fault::Input, "the package is damaged (at these shapes, a tensor "
                        "outgrows its place); compile it again"};
}

StepKinds::StepKinds(const format::ProgramT &program,
                     const StageOutline &outline)
    : firstStep(outline.firstStep) {
  std::map<std::pair<std::uint32_t, std::vector<std::uint32_t>>, std::size_t>
      numbers;
  for (std::size_t i = firstStep; i < outline.endStep; ++i) {
    const format::StepT &step = *program.steps[i];
    ofStep.push_back(
        numbers.try_emplace({step.kernel, step.sizes}, numbers.size())
            .first->second);
  }
  count = numbers.size();
}

Plan::Plan(const ShapedProgram &shaped, const StageOutline &outline,
           const StepKinds &kinds, std::span<const LoadedKernel> kernels,
           const DeviceInfo &device, const Plan *earlier)
    : kinds(&kinds),
      keepsPlaces(earlier != nullptr && earlier->places.suit(shaped)) {
  const format::ProgramT &program = shaped.program();
  all.reserve(kinds.count);
  for (std::size_t i = outline.firstStep; i < outline.endStep; ++i) {
    const format::StepT &step = *program.steps[i];
    if (kinds.ofStep[i - kinds.firstStep] == all.size()) {
      addKind(shaped, step, kernels[step.kernel], device);
      all.back().isUnchanged =
          earlier != nullptr &&
          all.back().operands.symbols == earlier->operandsOf(i).symbols &&
          all.back().symbolOffset == earlier->symbolOffset(i);
    }
    if (!isUnchanged(i) && !shaped.fits(step, kindOf(i).operands))
      throw outgrown();
  }
  for (const auto *ports : {&program.inputs, &program.outputs})
    for (const auto &port : *ports)
      if (!shaped.fits(*port))
        throw outgrown();
  places =
      keepsPlaces ? earlier->places : Arenas(shaped, outline, kernels, device);
  if (outline.stage != nullptr)
    for (const format::Claim &claim : outline.stage->claims)
      claimed.emplace_back(claim.slot(), shaped.valueOf(claim.bytes()));
}

void Plan::addKind(const ShapedProgram &shaped, const format::StepT &step,
                   const LoadedKernel &loaded, const DeviceInfo &device) {
  Kind &kind = all.emplace_back(Kind{shaped.measure(step, loaded.kernel)});
  kind.runs =
      !isOpen(shaped.program()) || !writesNothing(loaded.kernel, kind.operands);
  if (!kind.runs)
    return;
  try {
    kind.sizes = loaded.code.measure(device, loaded.kernel, kind.operands);
  } catch (const Error &error) {
    throw shaped.refusal(step, error.what(), error.fault());
  }

  const auto own =
      std::span(kind.sizes.arrays).subspan(loaded.kernel.operands.size());
  scratch.resize(std::max(scratch.size(), own.size()));
  for (std::size_t i = 0; i < own.size(); ++i)
    scratch[i] = std::max(scratch[i], own[i].bytes);

  if (step.sizes.empty())
    return;
  kind.symbolOffset = alignUp(symbolBytes().size(), device.alignment);
  symbols.resize(kind.symbolOffset / sizeof(std::int32_t));
  for (const std::int64_t symbol : kind.operands.symbols)
    symbols.push_back(static_cast<std::int32_t>(symbol));
}

} // namespace tilewright
