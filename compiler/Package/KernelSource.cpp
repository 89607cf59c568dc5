// Kernels to and from their text, and lowered kernels as variants.

#include "compiler/Package/KernelSource.h"

#include "compiler/Formula/Key.h"
#include "compiler/Kernel/Lowering.h"
#include "compiler/Target/OpenCL.h"
#include "runtime/Package/Variant.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

void addOperand(format::KernelT &kernel, Value tensor, format::Role role) {
  auto &operand =
      kernel.operands.emplace_back(std::make_unique<format::OperandT>());
  operand->type = toElementType(getElementTypeOrSelf(tensor));
  operand->elements = elementsOf(tensor);
  operand->role = role;
}

void addLaunch(format::VariantT &variant, gpu::GPUFuncOp function) {
  auto &launch =
      variant.launches.emplace_back(std::make_unique<format::LaunchT>());
  launch->entry = function.getName().str();
  llvm::append_range(launch->groups, *function.getKnownGridSize());
  llvm::append_range(launch->group_size, *function.getKnownBlockSize());
  for (unsigned argument : llvm::seq(function.getNumArguments())) {
    launch->arguments.push_back(argument);
    auto attribute =
        function.getArgAttrOfType<PackingAttr>(argument, packingAttrName);
    if (!attribute)
      continue;
    auto &packing =
        variant.packings.emplace_back(std::make_unique<format::PackingT>());
    packing->operand = argument;
    packing->origin = attribute.getOrigin();
    packing->extents = attribute.getExtents().vec();
    packing->strides = attribute.getStrides().vec();
    if (attribute.getTaps()) {
      packing->taps = attribute.getTaps().asArrayRef().vec();
      packing->mix = attribute.getMix().asArrayRef().vec();
    }
  }
}

} // namespace

format::KernelT describeKernel(Workspace &workspace, KernelOp kernel) {
  FailureOr<Formula> formula = analyzeKernel(kernel);
  workspace.check(LogicalResult::success(succeeded(formula)));
  format::KernelT description;
  description.key = kernelKey(*formula);
  description.name = kernel.getSymName().str();
  description.summary = summarize(*formula);
  description.flops = formula->flops();
  for (BlockArgument input : kernel.getInputs())
    addOperand(description, input,
               kernel.isConstant(input.getArgNumber()) ? format::Role::Constant
                                                       : format::Role::Input);
  addOperand(description, kernel.getOutput(), format::Role::Output);
  llvm::raw_string_ostream source(description.source);
  kernel->print(source, OpPrintingFlags().useLocalScope().assumeVerified());
  return description;
}

KernelSource::KernelSource(Workspace &workspace,
                           const format::KernelT &description)
    : workspace(workspace), description(description),
      module(parseSourceString<ModuleOp>(description.source, context())) {
  FailureOr<Formula> formula = failure();
  if (module && llvm::hasSingleElement(module->getOps<KernelOp>()))
    formula = analyzeKernel(op());
  if (failed(formula) || kernelKey(*formula) != key())
    throw Error(
        Fault::Input,
        fmt::format("kernel {} comes from another version of the compiler; "
                    "start from the model instead",
                    description.name));
  analysis = std::move(*formula);
}

KernelOp KernelSource::op() const {
  return *module.get().getOps<KernelOp>().begin();
}

format::VariantT
KernelSource::generate(const Schedule &schedule,
                       const std::filesystem::path &dumpFolder) const {
  OpBuilder builder(op());
  OwningOpRef<gpu::GPUModuleOp> lowered =
      lowerKernel(builder, description.name, analysis, schedule);
  if (!dumpFolder.empty()) {
    op().setScheduleAttr(schedule.toAttribute(context()));
    workspace.dump(dumpFolder / (description.name + ".mlir"), *module);
  }
  workspace.check(verify(*lowered));
  workspace.check(verifyKernelIr(*lowered));
  FailureOr<OpenCLSource> source = printOpenCL(*lowered);
  workspace.check(LogicalResult::success(succeeded(source)));

  format::VariantT variant;
  variant.format = format::CodeFormat::OpenCLC;
  variant.schedule = schedule.print(context());
  std::string code = fmt::format("// {}\n// {}\n{}", summarize(analysis),
                                 variant.schedule, source->text);
  variant.code.assign(code.begin(), code.end());
  variant.features = source->features;
  for (auto function : lowered->getOps<gpu::GPUFuncOp>())
    addLaunch(variant, function);
  variant.generator = generatorVersion;
  variant.convention = tilewright::operandConvention;
  variant.checksum = tilewright::variantChecksum(variant);
  if (!dumpFolder.empty())
    workspace.dump(dumpFolder / (description.name + ".cl"), code);
  return variant;
}

} // namespace mlir::tw
