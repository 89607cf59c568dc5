// Both kernels compute out[i] = a[k * i] + b[l * i], for each i below their one
// symbol, in a group of its own.

#include "test/unit/runtime/OpenSample.h"

#include "runtime/Package/PackageWriter.h"
#include "runtime/Package/Variant.h"

#include <fmt/core.h>
#include <spirv-tools/libspirv.hpp>

#include <array>
#include <numeric>

namespace tilewright::test {
namespace {

using namespace format;

constexpr const char *openclCode = R"(
  kernel void {0}(global const float *a, uint aAt, global const float *b, uint bAt,
                  global const int *sizes, uint sizesAt, global float *out, uint outAt) {{
    const int i = get_global_id(0);
    if (i < sizes[sizesAt])
      out[outAt + i] = a[aAt + {1} * i] + b[bAt + {2} * i];
  }})";

constexpr const char *vulkanCode = R"(
  OpCapability Shader
  OpMemoryModel Logical GLSL450
  OpEntryPoint GLCompute %main "{0}" %group
  OpExecutionMode %main LocalSize 1 1 1
  OpDecorate %group BuiltIn WorkgroupId
  OpDecorate %words ArrayStride 4
  OpMemberDecorate %block 0 Offset 0
  OpDecorate %block Block
  OpDecorate %a DescriptorSet 0       OpDecorate %a Binding 0
  OpDecorate %b DescriptorSet 0       OpDecorate %b Binding 1
  OpDecorate %sizes DescriptorSet 0   OpDecorate %sizes Binding 2
  OpDecorate %out DescriptorSet 0     OpDecorate %out Binding 3
  %void = OpTypeVoid                  %entry = OpTypeFunction %void
  %bool = OpTypeBool                  %uint = OpTypeInt 32 0
  %float = OpTypeFloat 32             %uint3 = OpTypeVector %uint 3
  %words = OpTypeRuntimeArray %uint   %block = OpTypeStruct %words
  %toBlock = OpTypePointer StorageBuffer %block
  %toWord = OpTypePointer StorageBuffer %uint
  %toId = OpTypePointer Input %uint3
  %zero = OpConstant %uint 0          %row = OpConstant %uint 65535
  %k = OpConstant %uint {1}           %l = OpConstant %uint {2}
  %group = OpVariable %toId Input
  %a = OpVariable %toBlock StorageBuffer
  %b = OpVariable %toBlock StorageBuffer
  %sizes = OpVariable %toBlock StorageBuffer
  %out = OpVariable %toBlock StorageBuffer
  %main = OpFunction %void None %entry
  %start = OpLabel
  %id = OpLoad %uint3 %group
  %x = OpCompositeExtract %uint %id 0 %y = OpCompositeExtract %uint %id 1
  %rows = OpIMul %uint %y %row        %i = OpIAdd %uint %rows %x
  %toSize = OpAccessChain %toWord %sizes %zero %zero
  %size = OpLoad %uint %toSize        %inside = OpULessThan %bool %i %size
  OpSelectionMerge %end None
  OpBranchConditional %inside %body %end
  %body = OpLabel
  %ki = OpIMul %uint %k %i            %toA = OpAccessChain %toWord %a %zero %ki
  %li = OpIMul %uint %l %i            %toB = OpAccessChain %toWord %b %zero %li
  %aBits = OpLoad %uint %toA          %aValue = OpBitcast %float %aBits
  %bBits = OpLoad %uint %toB          %bValue = OpBitcast %float %bBits
  %sum = OpFAdd %float %aValue %bValue
  %bits = OpBitcast %uint %sum        %toOut = OpAccessChain %toWord %out %zero %i
  OpStore %toOut %bits
  OpBranch %end
  %end = OpLabel
  OpReturn
  OpFunctionEnd)";

std::unique_ptr<OperandT> makeOperand(Role role, std::uint64_t elements,
                                      int extent = -1) {
  auto operand = std::make_unique<OperandT>();
  operand->type = role == Role::Sizes ? ElementType::I32 : ElementType::F32;
  operand->role = role;
  operand->elements = elements;
  operand->extent = extent;
  return operand;
}

KernelT makeOpenKernel(bool halves) {
  KernelT kernel = makeKernel(halves ? "halve" : "add");
  kernel.typical = {halves ? 4 : 8};
  kernel.extents = {{Operator::Symbol, 0, 0}, {Operator::Add, 0, 0}};
  kernel.operands[0] = makeOperand(Role::Input, 8, halves ? 1 : 0);
  kernel.operands[1] =
      halves ? makeOperand(Role::Constant, 1) : makeOperand(Role::Input, 8, 0);
  kernel.operands[2] = makeOperand(Role::Output, kernel.typical[0], 0);
  return kernel;
}

VariantT makeOpenVariant(const KernelT &kernel, bool isVulkan) {
  VariantT variant = makeVariant(kernel, "");
  const bool halves = kernel.name == "halve";
  const std::string text =
      fmt::format(fmt::runtime(isVulkan ? vulkanCode : openclCode), kernel.name,
                  halves ? 2 : 1, halves ? 0 : 1);
  variant.code.assign(text.begin(), text.end());
  if (isVulkan) {
    std::vector<std::uint32_t> words;
    REQUIRE(spvtools::SpirvTools(SPV_ENV_VULKAN_1_1).Assemble(text, &words));
    variant.format = CodeFormat::VulkanSpirv;
    variant.code.clear();
    for (const std::byte byte : bytesOf(words))
      variant.code.push_back(static_cast<std::uint8_t>(byte));
  }
  variant.extents = {{Operator::Symbol, 0, 0}};
  variant.scratch.push_back(makeOperand(Role::Sizes, 1));
  LaunchT &launch = *variant.launches[0];
  launch.arguments = {0, 1, 3, 2};
  launch.groups[0] = static_cast<std::uint32_t>(kernel.typical[0]);
  launch.groups_extent = 0;
  launch.takes_offset = !isVulkan;
  launch.folds_groups = isVulkan;
  return variant;
}

Place lifetime(std::uint32_t number) { return {Space::Lifetime, number, 0}; }

std::unique_ptr<PortT> makeOpenPort(const std::string &name,
                                    std::int64_t typical, std::uint32_t extent,
                                    Place place) {
  auto port = makePort(name, ElementType::F32, {typical});
  port->extents = {extent};
  *port->place = place;
  return port;
}

void addCondition(ProgramT &program, std::uint32_t right,
                  const std::string &node) {
  ConditionT &condition =
      *program.conditions.emplace_back(std::make_unique<ConditionT>());
  condition.left = OpenSample::LengthOfX;
  condition.right = right;
  condition.is_equality = true;
  condition.node = node;
  condition.complaint = "{0} elements make pairs of only {1}";
}

} // namespace

OpenSample::OpenSample() {
  table.producer = "test";
  ProgramT &open = *table.programs.emplace_back(std::make_unique<ProgramT>());
  for (const char *name : {"length", ""}) {
    DimensionT &dimension =
        *open.dimensions.emplace_back(std::make_unique<DimensionT>());
    dimension.name = name;
    dimension.highest = 1'000'000;
  }
  open.extents = {{Operator::Symbol, 0, 0},
                  {Operator::Symbol, 1, 0},
                  {Operator::Constant, 2, 0},
                  {Operator::Divide, LengthOfX, Two},
                  {Operator::Multiply, Half, Two},
                  {Operator::Constant, 4, 0},
                  {Operator::Multiply, LengthOfX, Four},
                  {Operator::Multiply, Half, Four}};
  addCondition(open, LengthOfY, "/add");
  addCondition(open, Even, "/halve");
  open.lifetimes = {
      {Bytes, 0, 0}, {HalfBytes, 1, 1}, {Bytes, 0, 0}, {Bytes, 0, 1}};
  open.inputs.push_back(makeOpenPort("x", 8, LengthOfX, lifetime(0)));
  open.inputs.push_back(makeOpenPort("y", 8, LengthOfY, lifetime(2)));
  open.outputs.push_back(makeOpenPort("z", 4, Half, lifetime(1)));
  for (const bool halves : {false, true}) {
    table.kernels.push_back(std::make_unique<KernelT>(makeOpenKernel(halves)));
    StepT &step = *open.steps.emplace_back(std::make_unique<StepT>());
    step.kernel = halves ? 1 : 0;
    step.nodes = {"/" + table.kernels.back()->name};
    step.sizes = {halves ? Half : LengthOfX};
  }
  open.steps[0]->places = {lifetime(0), lifetime(2), lifetime(3)};
  open.steps[1]->places = {lifetime(3), {Space::Weight, 0, 0}, lifetime(1)};
  for (const bool isVulkan : {false, true}) {
    TargetT &target = *table.targets.emplace_back(std::make_unique<TargetT>());
    target.name = isVulkan ? "vulkan" : "opencl";
    for (const auto &kernel : table.kernels)
      target.choices.emplace_back(std::make_unique<ChoiceT>())->variant =
          std::make_unique<VariantT>(makeOpenVariant(*kernel, isVulkan));
  }
}

ProgramT &OpenSample::addProgram(std::int64_t typical) {
  ProgramT &added =
      *table.programs.emplace_back(std::make_unique<ProgramT>(program()));
  added.inputs[0]->shape = added.inputs[1]->shape = {typical};
  added.outputs[0]->shape = {typical / 2};
  return added;
}

std::filesystem::path OpenSample::write() {
  for (const auto &target : table.targets)
    for (const auto &choice : target->choices)
      seal(*choice->variant);
  std::filesystem::path path = folder.path() / "open.twp";
  writePackage(path, table, std::array{std::as_bytes(std::span(weight))});
  return path;
}

Floats OpenSample::ramp(std::size_t length) {
  Floats values(length);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

Floats OpenSample::expected(std::size_t length) const {
  Floats values = ramp(length / 2);
  for (float &value : values)
    value = (4 * value) + weight[0];
  return values;
}

} // namespace tilewright::test
