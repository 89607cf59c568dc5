// Checks a variant's launches against its built code, and binds them to memory.

#include "runtime/Execution/BuiltVariant.h"

#include "runtime/Package/ElementType.h"
#include "runtime/Package/Packing.h"

namespace tilewright {

BuiltVariant::BuiltVariant(format::VariantT variant,
                           std::shared_ptr<const Module> module)
    : description(std::move(variant)), module(std::move(module)) {
  for (const auto &launch : description.launches)
    this->module->checkLaunch(*launch);
}

Dispatches BuiltVariant::bind(const DeviceInfo &device,
                              const format::KernelT &kernel,
                              std::span<const Location> operands,
                              std::span<const std::unique_ptr<Buffer>> scratch,
                              std::optional<Location> faultWords) const {
  std::vector<Argument> arrays;
  arrays.reserve(kernel.operands.size() + description.scratch.size());
  for (std::size_t i = 0; i < kernel.operands.size(); ++i) {
    const ConstantLayout layout(kernel, description, i);
    arrays.push_back({operands[i], layout.packedType(), layout.packedBytes()});
  }
  for (std::size_t i = 0; i < description.scratch.size(); ++i) {
    const format::OperandT &array = *description.scratch[i];
    const bool holdsFaults = array.role == format::Role::Faults;
    arrays.push_back({holdsFaults && faultWords ? *faultWords
                                                : Location{scratch[i].get(), 0},
                      array.type, byteSize(array), holdsFaults});
  }
  Dispatches dispatches;
  for (const auto &launch : description.launches) {
    dispatches.push_back(module->bind(*launch, arrays));
    if (launch->takes_offset ||
        description.format == format::CodeFormat::VulkanSpirv)
      dispatches.back()->parts =
          countParts(device, kernel.flops, launch->groups[0]);
  }
  return dispatches;
}

} // namespace tilewright
