// Tensors that the plan keeps apart must stay apart, but those that it lets
// overlap need not. So each buffer is a stretch of an arena, with the tensors
// that lie wholly in it.

#include "runtime/Execution/Arenas.h"

#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"

#include <algorithm>

namespace tilewright {
namespace {

/// Keeps offsets within 32 bits.
constexpr std::uint64_t preferredBufferBytes = std::uint64_t{1} << 31;

/// The most bytes that any tensor has, for each place where one starts.
std::map<Arenas::Start, std::uint64_t>
findTensors(const format::ProgramT &program,
            std::span<const LoadedKernel> kernels, const DeviceInfo &device) {
  std::map<Arenas::Start, std::uint64_t> sizes;
  const auto add = [&](const format::Place &place, std::uint64_t bytes,
                       const std::string &name) {
    checkAllocation(device, name, bytes);
    std::uint64_t &size = sizes[{place.index(), place.offset()}];
    size = std::max(size, bytes);
  };
  for (const auto *ports : {&program.inputs, &program.outputs})
    for (const auto &port : *ports)
      add(*port->place, byteSize(*port), "tensor '" + port->name + "'");
  for (const auto &step : program.steps)
    for (std::size_t i = 0; i < step->places.size(); ++i)
      if (const format::OperandT &operand =
              *kernels[step->kernel].kernel.operands[i];
          operand.role != format::Role::Constant)
        add(step->places[i], insetOf(*step, i) + byteSize(operand),
            operandName(*step, operand.role));
  return sizes;
}

} // namespace

std::string operandName(const format::StepT &step, format::Role role) {
  const std::string kind = role == format::Role::Constant ? "a weight"
                           : role == format::Role::Input  ? "an input"
                                                          : "the result";
  return kind + (step.nodes.empty() ? " of a kernel"
                                    : " of node '" + step.nodes.back() + "'");
}

Arenas::Arenas(const format::ProgramT &program,
               std::span<const LoadedKernel> kernels, const Device &device) {
  const DeviceInfo &info = device.info();
  const std::uint64_t limit =
      std::min(preferredBufferBytes, info.maxAllocationBytes);
  // Multiplying all offsets keeps tensors apart, and meets a stricter
  // alignment.
  const std::uint64_t spread = info.alignment / operandAlignment;
  for (auto left = findTensors(program, kernels, info); !left.empty();) {
    const Start first = left.begin()->first;
    std::map<Start, std::uint64_t> offsets;
    std::uint64_t end = 0;
    for (const auto &[start, bytes] : left) {
      const std::uint64_t offset = (start.second - first.second) * spread;
      if (start.first != first.first ||
          (start != first && offset + bytes > limit))
        continue;
      offsets[start] = offset;
      end = std::max(end, offset + bytes);
    }
    buffers.push_back(device.allocate(end));
    for (const auto &[start, offset] : offsets) {
      locations[start] = {buffers.back().get(), offset};
      left.erase(start);
    }
  }
}

} // namespace tilewright
