// Tensors take turns at a place in the arena. An input has it until a step
// writes there, and an output from the last step that does.

#include "runtime/Execution/PortUses.h"

#include "runtime/Package/ElementType.h"

#include <algorithm>
#include <map>

namespace tilewright {
namespace {

/// What is at one place for a while.
struct Tenant {
  std::vector<OperandUse> uses;
  /// The most that any use touches.
  std::uint64_t bytes = 0;
  std::size_t ports = 0;
  /// Whether it may be a concatenation, whose parts start further on.
  bool hasParts = false;
};

} // namespace

std::vector<std::vector<OperandUse>>
findPortUses(const format::ProgramT &program,
             std::span<const LoadedKernel> kernels) {
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::shared_ptr<Tenant>>
      tenants;
  const auto tenantAt = [&](const format::Place &place) -> auto & {
    auto &tenant = tenants[{place.index(), place.offset()}];
    if (!tenant)
      tenant = std::make_shared<Tenant>();
    return tenant;
  };
  std::vector<std::pair<const format::PortT *, std::shared_ptr<Tenant>>> ports;
  const auto claim = [&](const auto &list) {
    for (const auto &port : list) {
      // An empty tensor has a place only in name.
      ports.emplace_back(port.get(), byteSize(*port) == 0
                                         ? std::make_shared<Tenant>()
                                         : tenantAt(*port->place));
      ++ports.back().second->ports;
    }
  };

  claim(program.inputs);
  for (std::size_t s = 0; s < program.steps.size(); ++s) {
    const format::StepT &step = *program.steps[s];
    for (std::size_t i = 0; i < step.places.size(); ++i) {
      const format::OperandT &operand =
          *kernels[step.kernel].kernel.operands[i];
      if (operand.role == format::Role::Constant || byteSize(operand) == 0)
        continue;
      auto &tenant = tenantAt(step.places[i]);
      if (operand.role == format::Role::Output)
        tenant = std::make_shared<Tenant>();
      tenant->uses.push_back({s, i});
      tenant->hasParts |=
          operand.role == format::Role::Updated && !step.insets.empty();
      tenant->bytes = std::max(tenant->bytes, byteSize(operand));
    }
  }
  claim(program.outputs);

  std::vector<std::vector<OperandUse>> uses;
  uses.reserve(ports.size());
  for (const auto &[port, tenant] : ports)
    uses.push_back(tenant->ports == 1 && !tenant->hasParts &&
                           tenant->bytes == byteSize(*port)
                       ? tenant->uses
                       : std::vector<OperandUse>());
  return uses;
}

} // namespace tilewright
