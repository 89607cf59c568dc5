// Tensors that the plan keeps apart must stay apart, but those that it lets
// overlap need not. So each buffer is a stretch of an arena, with the tensors
// that lie wholly in it.

#include "runtime/Execution/Arenas.h"

#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <numeric>

namespace tilewright {
namespace {

/// Keeps offsets within 32 bits.
constexpr std::uint64_t preferredBufferBytes = std::uint64_t{1} << 31;

/// Calls `visit` with the place of each port and operand, how far from there it
/// reaches in a fixed program, and a function that names it.
void forEachTensor(const format::ProgramT &program, const StageOutline &outline,
                   std::span<const LoadedKernel> kernels, const auto &visit) {
  for (const auto *ports : {&program.inputs, &program.outputs})
    for (const auto &port : *ports)
      visit(*port->place, byteSize(*port),
            [&] { return "tensor '" + port->name + "'"; });
  for (const auto &step : std::span(program.steps)
                              .first(outline.endStep)
                              .subspan(outline.firstStep))
    for (std::size_t i = 0; i < step->places.size(); ++i)
      if (const format::OperandT &operand =
              *kernels[step->kernel].kernel.operands[i];
          operand.role != format::Role::Constant)
        visit(step->places[i], insetOf(*step, i) + byteSize(operand),
              [&] { return operandName(*step, operand.role); });
}

} // namespace

std::string operandName(const format::StepT &step, format::Role role) {
  const std::string kind = role == format::Role::Constant ? "a weight"
                           : role == format::Role::Input  ? "an input"
                                                          : "the result";
  return kind + (step.nodes.empty() ? " of a kernel"
                                    : " of node '" + step.nodes.back() + "'");
}

Arenas::Arenas(const ShapedProgram &shaped, const StageOutline &outline,
               std::span<const LoadedKernel> kernels, const DeviceInfo &device)
    : firstLifetime(outline.firstLifetime) {
  tensors.reserve(outline.endLifetime - firstLifetime);
  for (const Tenant &tenant : shaped.placeLifetimes(outline, device.alignment))
    tensors.push_back({0, tenant.offset, tenant.bytes});
  // Multiplying all offsets keeps tensors apart, and meets a stricter
  // alignment.
  const std::uint64_t spread = device.alignment / operandAlignment;
  const auto add = [&](const format::Place &place, std::uint64_t bytes,
                       const auto &name) {
    if (place.space() == format::Space::Slot)
      return;
    if (place.space() == format::Space::Lifetime) {
      bytes = tensors[place.index() - firstLifetime].bytes;
    } else {
      const auto [entry, isNew] =
          numbers.try_emplace({place.index(), place.offset()}, tensors.size());
      if (isNew)
        tensors.push_back({place.index(), place.offset() * spread});
      Stretch &tensor = tensors[entry->second];
      tensor.bytes = std::max(tensor.bytes, bytes);
    }
    if (bytes > device.maxAllocationBytes)
      checkAllocation(device, name(), bytes);
  };
  forEachTensor(shaped.program(), outline, kernels, add);
  divide(std::min(preferredBufferBytes, device.maxAllocationBytes));
}

bool Arenas::suit(const ShapedProgram &shaped) const {
  for (std::size_t i = 0; i < tensors.size(); ++i)
    if (shaped.lifetimeBytes(firstLifetime + i) > tensors[i].bytes)
      return false;
  return true;
}

void Arenas::divide(std::uint64_t limit) {
  std::vector<std::size_t> left(tensors.size());
  std::iota(left.begin(), left.end(), 0);
  while (!left.empty()) {
    const std::size_t leader = std::ranges::min(left, {}, [&](std::size_t i) {
      return std::pair(tensors[i].index, tensors[i].offset);
    });
    const Stretch first = tensors[leader];
    const auto buffer = static_cast<std::uint32_t>(sizes.size());
    std::uint64_t &size = sizes.emplace_back();
    std::erase_if(left, [&](std::size_t i) {
      Stretch &tensor = tensors[i];
      const std::uint64_t offset = tensor.offset - first.offset;
      if (tensor.index != first.index ||
          (i != leader && offset + tensor.bytes > limit))
        return false;
      tensor = {buffer, offset, tensor.bytes};
      size = std::max(size, offset + tensor.bytes);
      return true;
    });
  }
}

Location Arenas::find(const format::Place &place,
                      std::span<const std::unique_ptr<Buffer>> buffers) const {
  const Stretch &tensor =
      tensors[place.space() == format::Space::Lifetime
                  ? place.index() - firstLifetime
                  : numbers.at({place.index(), place.offset()})];
  return {buffers[tensor.index].get(), tensor.offset};
}

} // namespace tilewright
