// Each variant runs once on zeros, which any kernel may be given.

#include "tuner/Measure/Binaries.h"

#include "runtime/Base/Error.h"
#include "runtime/Package/Packing.h"

namespace tilewright::tuner {

void runOnce(const Device &device, const format::KernelT &kernel,
             const BuiltVariant &code) {
  const std::unique_ptr<Queue> queue = device.createQueue(Profiling::Off);
  std::vector<std::unique_ptr<Buffer>> buffers;
  const auto add = [&](const std::vector<std::byte> &contents) -> Location {
    const Location start{
        buffers.emplace_back(device.allocate(contents.size())).get(), 0};
    queue->write(start, contents);
    queue->finish();
    return start;
  };
  std::vector<Location> operands(kernel.operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i)
    operands[i] = add(std::vector<std::byte>(
        ConstantLayout(kernel, code.variant(), i).packedBytes()));
  for (const auto &array : code.variant().scratch)
    add(typicalScratch(kernel, *array, std::byte{0}));
  const Dispatches launches =
      code.bind(device.info(), kernel, operands,
                std::span(buffers).subspan(operands.size()));
  for (const auto &launch : launches)
    queue->launch(*launch);
  queue->finish();
}

format::DeviceBinaryT
makeBinary(const Device &device,
           std::span<const std::unique_ptr<format::KernelT>> kernels,
           std::span<const std::unique_ptr<format::VariantT>> variants) {
  std::vector<const format::VariantT *> all;
  for (const auto &variant : variants)
    all.push_back(variant.get());
  const std::shared_ptr<const Module> module = device.build(all);
  format::DeviceBinaryT binary;
  binary.device =
      std::make_unique<format::DeviceIdentityT>(device.info().identity);
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::optional<BuiltVariant> code;
    try {
      code.emplace(*all[i], module);
    } catch (const Error &) {
      continue;
    }
    runOnce(device, *kernels[i], *code);
    binary.variants.push_back(all[i]->checksum);
  }
  for (const std::byte byte : module->binary())
    binary.bytes.push_back(static_cast<std::uint8_t>(byte));
  if (binary.bytes.empty())
    throw Error(Fault::Device, "its driver has none to give");
  return binary;
}

} // namespace tilewright::tuner
