// Builds the sample kernels and packages.

#include "test/unit/Samples.h"

#include "runtime/Base/Checksum.h"
#include "runtime/Device/Discovery.h"
#include "runtime/Package/PackageWriter.h"
#include "runtime/Package/Variant.h"

#include <fmt/core.h>

#include <array>

namespace tilewright::test {

using namespace format;

ByteVector readFile(const std::filesystem::path &path) {
  return bytesOf(MappedFile(path).bytes());
}

void writeFile(const std::filesystem::path &path,
               std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

std::string messageOf(Fault fault, const std::function<void()> &action) {
  try {
    action();
  } catch (const Error &error) {
    INFO(error.what());
    CHECK(error.fault() == fault);
    return error.what();
  }
  FAIL("no Error was thrown");
  return "";
}

std::shared_ptr<const Device> testDevice() {
  // Never destroyed, as a driver must not be called from a static destructor.
  static const auto *const device =
      new std::shared_ptr<const Device>(findDevice("").open());
  return *device;
}

DeviceIdentityT makeIdentity(const std::string &name) {
  DeviceIdentityT identity;
  identity.api = "opencl";
  identity.name = name;
  return identity;
}

std::unique_ptr<PortT> makePort(const std::string &name, ElementType type,
                                const std::vector<std::int64_t> &shape,
                                std::uint64_t offset) {
  auto port = std::make_unique<PortT>();
  port->name = name;
  port->type = type;
  port->shape = shape;
  port->place = std::make_unique<Place>(Space::Arena, 0, offset);
  return port;
}

KernelT makeKernel(const std::string &name) {
  KernelT kernel;
  kernel.key = fmt::format("{:064x}", Digest().add(name).value());
  kernel.name = name;
  kernel.summary = "map 4";
  kernel.flops = 4;
  for (const Role role : {Role::Input, Role::Constant, Role::Output}) {
    OperandT &operand =
        *kernel.operands.emplace_back(std::make_unique<OperandT>());
    operand.type = ElementType::F32;
    operand.elements = 4;
    operand.role = role;
  }
  return kernel;
}

VariantT makeVariant(const KernelT &kernel, const std::string &statement) {
  const std::string code = fmt::format(R"(
    kernel void {}(global float *x, uint xAt, global const float *w, uint wAt,
                   global float *y, uint yAt) {{
      x += xAt; w += wAt; y += yAt;
      const int i = get_global_id(0);
      {};
    }})",
                                       kernel.name, statement);
  VariantT variant;
  variant.code.assign(code.begin(), code.end());
  LaunchT &launch = *variant.launches.emplace_back(std::make_unique<LaunchT>());
  launch.entry = kernel.name;
  launch.arguments = {0, 1, 2};
  launch.groups = {4, 1, 1};
  launch.group_size = {1, 1, 1};
  variant.schedule = statement;
  variant.generator = 2;
  variant.convention = operandConvention;
  seal(variant);
  return variant;
}

void reverseConstant(VariantT &variant) {
  PackingT &packing =
      *variant.packings.emplace_back(std::make_unique<PackingT>());
  packing.operand = 1;
  packing.origin = 3;
  packing.extents = {4};
  packing.strides = {-1};
  seal(variant);
}

void seal(VariantT &variant) { variant.checksum = variantChecksum(variant); }

SamplePackage::SamplePackage() {
  table.producer = "test";
  table.programs.push_back(std::make_unique<ProgramT>());
  program().arena_bytes = {3 * operandAlignment};
  program().inputs.push_back(makePort("x", ElementType::F32, {2, 2}));
  program().outputs.push_back(
      makePort("y", ElementType::F32, {4}, 2 * operandAlignment));
  for (const std::string name : {"multiply", "add"}) {
    StepT &step = *program().steps.emplace_back(std::make_unique<StepT>());
    step.kernel = static_cast<std::uint32_t>(table.kernels.size());
    const std::uint64_t from = step.kernel * operandAlignment;
    step.places = {{Space::Arena, 0, from},
                   {Space::Weight, 0, 0},
                   {Space::Arena, 0, from + operandAlignment}};
    step.nodes = {"/" + name};
    table.kernels.push_back(std::make_unique<KernelT>(makeKernel(name)));
  }
  addTarget("first", DeviceKind::Other);
}

TargetT &SamplePackage::addTarget(const std::string &name, DeviceKind kind) {
  TargetT &target = *table.targets.emplace_back(std::make_unique<TargetT>());
  target.name = name;
  target.kind = kind;
  for (const char *statement : {"y[i] = x[i] * w[i]", "y[i] = x[i] + w[i]"}) {
    const KernelT &kernel = *table.kernels[target.choices.size()];
    target.choices.push_back(std::make_unique<ChoiceT>());
    target.choices.back()->variant =
        std::make_unique<VariantT>(makeVariant(kernel, statement));
  }
  return target;
}

std::string SamplePackage::write() {
  for (const auto &target : table.targets)
    for (const auto &choice : target->choices)
      seal(*choice->variant);
  std::filesystem::path path = folder.path() / "sample.twp";
  writePackage(path, table, std::array{std::as_bytes(std::span(weight))});
  return path.string();
}

} // namespace tilewright::test
