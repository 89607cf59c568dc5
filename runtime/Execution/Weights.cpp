// Plans a few large buffers, then packs each weight from the package straight
// into its place in them.

#include "runtime/Execution/Weights.h"

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Parallel.h"
#include "runtime/Execution/Arenas.h"
#include "runtime/Package/Packing.h"

#include <algorithm>

namespace tilewright {
namespace {

/// Keeps offsets within 32 bits, and a driver's staging copy modest.
constexpr std::uint64_t preferredWeightBytes = std::uint64_t{256} << 20;

struct Use {
  std::size_t program;
  std::size_t step;
  std::size_t operand;
};

/// One weight in one layout.
struct Copy {
  std::size_t weight;
  ConstantLayout layout;
  std::vector<Use> uses;
  std::uint64_t offset = 0;
};

/// Adds what program number `p` reads, in the order in which a run reads it.
void addCopies(const Package &package, std::size_t p,
               std::span<const LoadedKernel> kernels, const DeviceInfo &device,
               std::vector<Copy> &copies) {
  const format::ProgramT &program = *package.table().programs[p];
  for (std::size_t s = 0; s < program.steps.size(); ++s) {
    const format::StepT &step = *program.steps[s];
    const LoadedKernel &loaded = kernels[step.kernel];
    for (std::size_t i = 0; i < step.places.size(); ++i) {
      if (step.places[i].space() != format::Space::Weight)
        continue;
      const std::size_t weight = step.places[i].index();
      const ConstantLayout layout(loaded.kernel, loaded.code.variant(), i);
      checkAllocation(device, operandName(step, format::Role::Constant),
                      layout.packedBytes());
      auto copy = std::ranges::find_if(copies, [&](const Copy &other) {
        return other.weight == weight && other.layout == layout;
      });
      if (copy == copies.end())
        copy = copies.insert(copy, {weight, layout, {}});
      copy->uses.push_back({p, s, i});
    }
  }
}

std::uint64_t endOf(const Copy &copy) {
  return copy.offset + copy.layout.packedBytes();
}

/// Gives offsets to as many of the first `copies` as fit in `limit` bytes, and
/// at least to one. Returns those.
std::span<Copy> fillBuffer(std::span<Copy> copies, std::uint64_t limit,
                           std::uint64_t alignment) {
  std::size_t count = 1;
  for (; count < copies.size(); ++count) {
    const std::uint64_t offset = alignUp(endOf(copies[count - 1]), alignment);
    if (!fitsWithin(offset, copies[count].layout.packedBytes(), limit))
      break;
    copies[count].offset = offset;
  }
  return copies.first(count);
}

} // namespace

Weights::Weights(const Package &package, std::span<const LoadedKernel> kernels,
                 const Device &device) {
  std::vector<Copy> copies;
  for (const auto &program : package.table().programs) {
    addCopies(package, locations.size(), kernels, device.info(), copies);
    auto &steps = locations.emplace_back();
    for (const auto &step : program->steps)
      steps.emplace_back(step->places.size());
  }

  const std::uint64_t limit =
      std::min(preferredWeightBytes, device.info().maxAllocationBytes);
  for (std::span<Copy> rest = copies; !rest.empty();) {
    const std::span<Copy> group =
        fillBuffer(rest, limit, device.info().alignment);
    rest = rest.subspan(group.size());
    buffers.push_back(device.upload(endOf(group.back()), [&](std::byte *start) {
      forEachInParallel(group.size(), [&](std::size_t number) {
        const Copy &copy = group[number];
        copy.layout.pack(package.weight(copy.weight), start + copy.offset);
        package.evictWeight(copy.weight);
      });
    }));
    for (const Copy &copy : group)
      for (const Use &use : copy.uses)
        locations[use.program][use.step][use.operand] = {buffers.back().get(),
                                                         copy.offset};
  }
}

} // namespace tilewright
