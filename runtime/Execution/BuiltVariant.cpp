// Checks a variant's launches against its built code, and binds them to memory.

#include "runtime/Execution/BuiltVariant.h"

#include "runtime/Package/ElementType.h"
#include "runtime/Package/Features.h"
#include "runtime/Package/Packing.h"

#include <algorithm>
#include <cstring>

namespace tilewright {
namespace {

std::uint32_t checkedCount(std::int64_t count) {
  if (!isOpenCount(count))
    throw Error(Fault::Input, "its kernel would need 2^31 work-groups or "
                              "elements of scratch, or more");
  return static_cast<std::uint32_t>(count);
}

void checkBinding(const DeviceInfo &device, const Argument &array) {
  const std::uint64_t limit =
      std::min(device.maxBindingBytes, device.maxAllocationBytes);
  if (array.isOpen && array.bytes > limit)
    throw Error(Fault::Device,
                "a tensor would take " + std::to_string(array.bytes) +
                    " bytes, and " + device.identity.name + " allows " +
                    std::to_string(limit) + " for one of an open size");
}

/// Such a device would end the loops early, and give a wrong answer.
void checkTrips(const DeviceInfo &device, std::int64_t trips) {
  if ((trips < 0 || trips >= feature::shortLoopTrips) &&
      !device.has(feature::vulkanLongLoops))
    throw Error(Fault::Device, "its loops would be longer than " +
                                   device.identity.name + " allows");
}

std::uint64_t scale(std::uint64_t flops, std::uint32_t groups,
                    std::uint32_t typicalGroups) {
  // Sums of a few must not overflow.
  constexpr double most = 0x1p60;
  return static_cast<std::uint64_t>(std::min(
      static_cast<double>(flops) * groups / std::max(typicalGroups, 1U), most));
}

} // namespace

BuiltVariant::BuiltVariant(format::VariantT variant,
                           std::shared_ptr<const Module> module)
    : description(std::move(variant)), module(std::move(module)) {
  for (const auto &launch : description.launches)
    this->module->checkLaunch(*launch);
}

KernelSizes BuiltVariant::measure(const DeviceInfo &device,
                                  const format::KernelT &kernel,
                                  const OperandSizes &operands) const {
  const std::vector<std::int64_t> values =
      evaluate(description.extents, operands.symbols);
  KernelSizes sizes;
  sizes.arrays.reserve(kernel.operands.size() + description.scratch.size());
  for (std::size_t i = 0; i < kernel.operands.size(); ++i) {
    Argument &array = sizes.arrays.emplace_back(
        Argument{.type = kernel.operands[i]->type,
                 .bytes = operands.bytes[i],
                 .isOpen = kernel.operands[i]->extent >= 0});
    if (findPacking(description, i) != nullptr) {
      const ConstantLayout layout(kernel, description, i);
      array.type = layout.packedType();
      array.bytes = layout.packedBytes();
    }
  }
  for (const auto &array : description.scratch)
    sizes.arrays.push_back(
        {.type = array->type,
         .bytes = array->extent < 0 ? byteSize(*array)
                                    : checkedCount(values[array->extent]) *
                                          elementBytes(array->type),
         .holdsFaultWords = array->role == format::Role::Faults,
         .isOpen = array->extent >= 0});
  for (const Argument &array : sizes.arrays)
    checkBinding(device, array);

  for (const auto &launch : description.launches) {
    KernelSizes::Launch &own = sizes.launches.emplace_back(
        KernelSizes::Launch{launch->groups[0], kernel.flops});
    if (launch->trips_extent >= 0)
      checkTrips(device, values[launch->trips_extent]);
    if (launch->groups_extent >= 0) {
      own.groups = checkedCount(values[launch->groups_extent]);
      own.flops = scale(kernel.flops, own.groups, launch->groups[0]);
    }
    sizes.flops = std::max(sizes.flops, own.flops);
  }
  return sizes;
}

Dispatches BuiltVariant::bind(const DeviceInfo &device,
                              const KernelSizes &sizes,
                              const StepMemory &memory,
                              Dispatches spare) const {
  std::vector<Argument> arrays = sizes.arrays;
  for (std::size_t i = 0; i < memory.operands.size(); ++i)
    arrays[i].location = memory.operands[i];
  for (std::size_t i = 0; i < description.scratch.size(); ++i) {
    const format::Role role = description.scratch[i]->role;
    const std::optional<Location> given =
        role == format::Role::Faults  ? memory.faultWords
        : role == format::Role::Sizes ? memory.symbols
                                      : std::nullopt;
    arrays[memory.operands.size() + i].location =
        given.value_or(Location{memory.scratch[i].get(), 0});
  }
  Dispatches dispatches = std::move(spare);
  dispatches.resize(description.launches.size());
  for (std::size_t i = 0; i < dispatches.size(); ++i) {
    const format::LaunchT &launch = *description.launches[i];
    const auto [groups, flops] = sizes.launches[i];
    dispatches[i] =
        module->bind(launch, arrays, groups, std::move(dispatches[i]));
    if (launch.takes_offset ||
        description.format == format::CodeFormat::VulkanSpirv)
      dispatches[i]->parts = countParts(device, flops, groups);
  }
  return dispatches;
}

Dispatches
BuiltVariant::bind(const DeviceInfo &device, const format::KernelT &kernel,
                   std::span<const Location> operands,
                   std::span<const std::unique_ptr<Buffer>> scratch) const {
  OperandSizes typical{kernel.typical};
  for (const auto &operand : kernel.operands)
    typical.bytes.push_back(byteSize(*operand));
  return bind(device, measure(device, kernel, typical), {operands, scratch});
}

std::vector<std::byte> typicalScratch(const format::KernelT &kernel,
                                      const format::OperandT &array,
                                      std::byte filler) {
  std::vector<std::byte> bytes(byteSize(array), filler);
  if (array.role == format::Role::Sizes)
    for (std::size_t i = 0; i < kernel.typical.size(); ++i) {
      const auto word = static_cast<std::int32_t>(kernel.typical[i]);
      std::memcpy(&bytes[i * sizeof word], &word, sizeof word);
    }
  return bytes;
}

} // namespace tilewright
