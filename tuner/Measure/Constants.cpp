// Stand-ins lie as the true constants do, at the same offsets from their start.

#include "tuner/Measure/Constants.h"

#include "runtime/Base/Arithmetic.h"

#include <algorithm>

namespace tilewright::tuner {
namespace {

/// More than the last-level cache of most devices.
constexpr std::uint64_t maxColdBytes = std::uint64_t{64} << 20;

/// Each place needs its own bound launches, and constants so small that this
/// limit applies cost little even when cold.
constexpr std::uint64_t maxPlaces = 256;

/// Repeated, it is a normal number in every float type, and so costs no extra
/// time.
constexpr std::byte ordinaryByte{0x3c};

/// Indices and masks decide what a kernel reads. An I32 is mostly a word of
/// narrow weights.
bool isWeight(format::ElementType type) {
  return type != format::ElementType::I64 && type != format::ElementType::Bool;
}

} // namespace

ColdMemory::ColdMemory(const Device &device, std::uint64_t modelWeightBytes)
    : size(std::min(
          {modelWeightBytes, maxColdBytes, device.info().maxAllocationBytes})),
      buffer(device.upload(size, [&](std::byte *start) {
        std::fill_n(start, size, ordinaryByte);
      })) {}

std::size_t ColdMemory::countPlaces(std::uint64_t bytes) const {
  return bytes == 0 ? 0 : std::min(size / bytes, maxPlaces);
}

std::size_t ColdMemory::nextPlace(std::uint64_t bytes) {
  std::size_t number = (cursor + bytes - 1) / bytes;
  if (number >= countPlaces(bytes))
    number = 0;
  cursor = (number + 1) * bytes;
  return number;
}

PackedConstants::Layouts
PackedConstants::layoutsOf(const format::KernelT &kernel,
                           const format::VariantT &variant) {
  Layouts layouts;
  for (std::size_t i = 0; i < kernel.operands.size(); ++i)
    if (kernel.operands[i]->role == format::Role::Constant)
      layouts.try_emplace(i, kernel, variant, i);
  return layouts;
}

PackedConstants::PackedConstants(const Device &device, const Problem &problem,
                                 const Layouts &layouts) {
  for (const auto &[operand, layout] : layouts) {
    offsets[operand] = size;
    size += alignUp(layout.packedBytes(), device.info().alignment);
    if (isWeight(problem.kernel.operands[operand]->type))
      weights.push_back(operand);
  }
  buffer = device.upload(size, [&](std::byte *start) {
    for (const auto &[operand, layout] : layouts)
      layout.pack(problem.operands[operand], start + offsets[operand]);
  });
}

void PackedConstants::locate(std::span<Location> operands) const {
  for (const auto &[operand, offset] : offsets)
    operands[operand] = {buffer.get(), offset};
}

void PackedConstants::substitute(Location place,
                                 std::span<Location> operands) const {
  for (const std::size_t operand : weights)
    operands[operand] = {place.buffer, place.offset + offsets.at(operand)};
}

} // namespace tilewright::tuner
