// Packs a kernel's constants once, and repeats the result through one buffer.

#include "tuner/Measure/ConstantCopies.h"

#include "runtime/Base/Arithmetic.h"

#include <algorithm>

namespace tilewright::tuner {
namespace {

/// More than the last-level cache of most devices.
constexpr std::uint64_t maxTotalBytes = std::uint64_t{64} << 20;

/// Each copy needs its own bound launches, and constants so small that this
/// limit applies cost little even when cold.
constexpr std::uint64_t maxCopies = 256;

} // namespace

ConstantCopies::Layouts
ConstantCopies::layoutsOf(const format::KernelT &kernel,
                          const format::VariantT &variant) {
  Layouts layouts;
  for (std::size_t i = 0; i < kernel.operands.size(); ++i)
    if (kernel.operands[i]->role == format::Role::Constant)
      layouts.try_emplace(i, kernel, variant, i);
  return layouts;
}

ConstantCopies::ConstantCopies(const Device &device, const Problem &problem,
                               const Layouts &layouts) {
  for (const auto &[operand, layout] : layouts) {
    offsets[operand] = copyBytes;
    copyBytes += alignUp(layout.packedBytes(), device.info().alignment);
  }
  const std::uint64_t total = std::min({problem.modelWeightBytes, maxTotalBytes,
                                        device.info().maxAllocationBytes});
  if (copyBytes > 0)
    copies = std::clamp<std::uint64_t>(total / copyBytes, 1, maxCopies);

  std::vector<std::byte> packed(copyBytes);
  for (const auto &[operand, layout] : layouts)
    layout.pack(problem.operands[operand], packed.data() + offsets[operand]);
  buffer = device.allocate(copies * copyBytes);
  const std::unique_ptr<Queue> queue = device.createQueue(Profiling::Off);
  queue->write({buffer.get(), 0}, packed);
  // Only the first copy crosses a GPU's bus.
  for (std::uint64_t made = 1; made < copies; made *= 2)
    queue->copy({buffer.get(), 0}, {buffer.get(), made * copyBytes},
                std::min(made, copies - made) * copyBytes);
  queue->finish();
}

void ConstantCopies::locate(std::size_t copy,
                            std::span<Location> operands) const {
  for (const auto &[operand, offset] : offsets)
    operands[operand] = {buffer.get(), (copy * copyBytes) + offset};
}

} // namespace tilewright::tuner
