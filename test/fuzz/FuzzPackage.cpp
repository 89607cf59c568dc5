// Reads any bytes as a package. Checksums would stop nearly every change, so it
// also mends them, and then does with the table all that needs no device.

#include "runtime/Base/Checksum.h"
#include "runtime/Base/Error.h"
#include "runtime/Check/Example.h"
#include "runtime/Execution/IndexCheck.h"
#include "runtime/Execution/Selection.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/FileHeader.h"
#include "runtime/Package/FlatBuffer.h"
#include "runtime/Package/Package.h"
#include "runtime/Package/Packing.h"
#include "runtime/Package/Programs.h"
#include "runtime/Package/Verifier.h"

#include <functional>

using namespace tilewright;

namespace {

using Bytes = std::vector<std::byte>;

constexpr std::uint64_t largestArray = 1 << 14;

/// Calls `action`, which may refuse its input.
void attempt(const std::function<void()> &action) {
  try {
    action();
  } catch (const Error &) {
    return;
  }
}

void forEachVariant(
    const format::PackageT &table,
    const std::function<void(format::VariantT &, std::size_t)> &use) {
  for (const auto &target : table.targets)
    for (std::size_t k = 0; k < target->choices.size(); ++k) {
      const format::ChoiceT &choice = *target->choices[k];
      use(*choice.variant, k);
      if (choice.fallback)
        use(*choice.fallback, k);
      for (const auto &candidate : choice.candidates)
        use(*candidate, k);
    }
}

void pack(const format::KernelT &kernel, const format::VariantT &variant) {
  for (std::size_t i = 0; i < kernel.operands.size(); ++i) {
    const ConstantLayout layout(kernel, variant, i);
    const std::uint64_t stored = byteSize(*kernel.operands[i]);
    if (std::max(stored, layout.packedBytes()) <= largestArray)
      layout.pack(Bytes(stored), Bytes(layout.packedBytes()).data());
  }
}

void play(const format::ExampleT &example, const Signature &signature) {
  for (std::size_t i = 0; i < signature.inputs.size(); ++i)
    if (byteSize(signature.inputs[i]) <= largestArray)
      drawArray(*example.inputs[i], signature.inputs[i]);
  for (std::size_t i = 0; i < signature.outputs.size(); ++i)
    if (const auto &output = signature.outputs[i];
        byteSize(output) <= largestArray)
      findFault(*example.outputs[i], output.type, Bytes(byteSize(output)));
}

void choose(const format::PackageT &table, const char *api) {
  DeviceInfo device{.maxGroupSize = 64, .features = {"x86-64"}};
  device.identity.api = api;
  DatabaseReader none("");
  const auto targets = rankTargets(table, device);
  for (const format::TargetT *target : targets)
    describeFit(*target, device);
  for (std::size_t k = 0; k < table.kernels.size(); ++k)
    attempt([&] { rankVariants(table, k, targets, device, none); });
}

/// Far from the typical shapes, where the verifier has not looked.
void resize(const format::PackageT &table, std::int64_t size) {
  const format::ProgramT &first = *table.programs.front();
  Shapes shapes = inputShapes(first);
  for (std::size_t i = 0; i < shapes.size(); ++i)
    for (std::size_t axis = 0; axis < shapes[i].size(); ++axis)
      if (isOpen(first, *first.inputs[i], axis))
        shapes[i][axis] = size;
  ShapedProgram shaped(*table.programs[findProgram(table.programs, shapes)],
                       shapes);
  const format::ProgramT &program = shaped.program();
  for (const StageOutline &outline : outlineStages(program)) {
    if (outline.stage != nullptr)
      shaped.enter(outline);
    shaped.placeLifetimes(outline, operandAlignment);
    for (std::size_t i = outline.firstStep; i < outline.endStep; ++i) {
      const format::StepT &step = *program.steps[i];
      shaped.fits(step, shaped.measure(step, *table.kernels[step.kernel]));
    }
  }
}

void use(const format::PackageT &table) {
  forEachVariant(table, [](format::VariantT &variant, std::size_t) {
    variant.checksum = variantChecksum(variant);
  });
  verifyTable(table);
  forEachVariant(table, [&](const format::VariantT &variant, std::size_t k) {
    pack(*table.kernels[k], variant);
    decodeTable<format::HostImageT>(std::as_bytes(std::span(variant.code)));
  });
  for (const std::int64_t size : {0, 7, INT32_MAX})
    attempt([&] { resize(table, size); });
  for (const char *api : {"opencl", "vulkan", "host"})
    choose(table, api);
  for (std::size_t i = 0; i < table.kernel_examples.size(); ++i)
    play(*table.kernel_examples[i], signatureOf(*table.kernels[i]));
  for (std::size_t i = 0; i < table.program_examples.size(); ++i)
    play(*table.program_examples[i], signatureOf(*table.programs[i]));
  for (const auto &program : table.programs)
    for (const auto &port : program->inputs)
      if (byteSize(*port) <= largestArray)
        attempt([&] { checkIndices(*port, Bytes(byteSize(*port))); });
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *data,
                                      std::size_t size) {
  const auto given = std::as_bytes(std::span(data, size));
  attempt([&] { Package::fromMemory(given); });
  FileHeader header;
  if (size < sizeof header)
    return 0;
  std::memcpy(&header, data, sizeof header);
  header.tableBytes = std::min(header.tableBytes, size - sizeof header);
  const auto encoded = given.subspan(sizeof header, header.tableBytes);
  header.tableChecksum = checksum(encoded);
  Bytes mended(given.begin(), given.end());
  std::memcpy(mended.data(), &header, sizeof header);
  attempt([&] { Package::fromMemory(mended).weights(); });
  if (const auto table = decodeTable<format::PackageT>(encoded))
    attempt([&] { use(*table); });
  return 0;
}
