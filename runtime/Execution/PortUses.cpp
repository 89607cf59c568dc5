// Tensors take turns at a place in the arena. An input has it until a step
// writes there, and an output from the last step that does.

#include "runtime/Execution/PortUses.h"

#include <algorithm>
#include <map>

namespace tilewright {
namespace {

/// What is at one place for a while.
struct Occupant {
  std::vector<OperandUse> uses;
  /// The most that any use touches.
  std::uint64_t bytes = 0;
  std::size_t ports = 0;
  /// Whether it may be a concatenation, whose parts start further on.
  bool hasParts = false;
};

} // namespace

std::vector<std::vector<OperandUse>>
findPortUses(const ShapedProgram &shaped, const Plan &plan,
             std::span<const LoadedKernel> kernels) {
  const format::ProgramT &program = shaped.program();
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::shared_ptr<Occupant>>
      occupants;
  const auto occupantAt = [&](const format::Place &place) -> auto & {
    auto &occupant = occupants[{place.index(), place.offset()}];
    if (!occupant)
      occupant = std::make_shared<Occupant>();
    return occupant;
  };
  std::vector<std::pair<const format::PortT *, std::shared_ptr<Occupant>>>
      ports;
  const auto claim = [&](const auto &list) {
    for (const auto &port : list) {
      // An empty tensor has a place only in name.
      ports.emplace_back(port.get(), shaped.bytesOf(*port) == 0
                                         ? std::make_shared<Occupant>()
                                         : occupantAt(*port->place));
      ++ports.back().second->ports;
    }
  };

  claim(program.inputs);
  for (std::size_t s = 0; s < program.steps.size(); ++s) {
    const format::StepT &step = *program.steps[s];
    for (std::size_t i = 0; i < step.places.size(); ++i) {
      const format::OperandT &operand =
          *kernels[step.kernel].kernel.operands[i];
      const std::uint64_t bytes = plan.operandsOf(s).bytes[i];
      if (operand.role == format::Role::Constant || bytes == 0)
        continue;
      auto &occupant = occupantAt(step.places[i]);
      if (operand.role == format::Role::Output)
        occupant = std::make_shared<Occupant>();
      occupant->uses.push_back({s, i});
      occupant->hasParts |=
          operand.role == format::Role::Updated && !step.insets.empty();
      occupant->bytes = std::max(occupant->bytes, bytes);
    }
  }
  claim(program.outputs);

  std::vector<std::vector<OperandUse>> uses;
  uses.reserve(ports.size());
  for (const auto &[port, occupant] : ports)
    uses.push_back(occupant->ports == 1 && !occupant->hasParts &&
                           occupant->bytes == shaped.bytesOf(*port)
                       ? occupant->uses
                       : std::vector<OperandUse>());
  return uses;
}

} // namespace tilewright
