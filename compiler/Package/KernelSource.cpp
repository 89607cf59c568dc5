// Kernels to and from their text, and lowered kernels as variants.

#include "compiler/Package/KernelSource.h"

#include "compiler/Formula/Key.h"
#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Lowering.h"
#include "compiler/Package/ExtentList.h"
#include "runtime/Package/Variant.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

std::unique_ptr<format::OperandT> describeArray(Value array,
                                                const Extent &elements,
                                                format::Role role,
                                                ExtentList &extents) {
  auto operand = std::make_unique<format::OperandT>();
  operand->type = toElementType(getElementTypeOrSelf(array));
  operand->elements = elements.typical();
  operand->extent = extents.addIfOpen(elements);
  operand->role = role;
  return operand;
}

void addPacking(format::VariantT &variant, unsigned operand,
                PackingAttr attribute) {
  auto &packing =
      variant.packings.emplace_back(std::make_unique<format::PackingT>());
  packing->operand = operand;
  packing->origin = attribute.getOrigin();
  packing->extents = attribute.getExtents().vec();
  packing->strides = attribute.getStrides().vec();
  if (attribute.getTaps()) {
    packing->taps = attribute.getTaps().asArrayRef().vec();
    packing->mix = attribute.getMix().asArrayRef().vec();
  }
}

void addLaunch(format::VariantT &variant, gpu::GPUFuncOp function,
               size_t operands, ExtentList &extents) {
  auto &launch =
      variant.launches.emplace_back(std::make_unique<format::LaunchT>());
  launch->entry = function.getName().str();
  launch->takes_offset = CodeFormat::of(variant.format).api == "opencl";
  launch->groups = {uint32_t(groupCountOf(function).typical()), 1, 1};
  launch->groups_extent = extents.addIfOpen(groupCountOf(function));
  llvm::append_range(launch->group_size, *function.getKnownBlockSize());
  if (auto size = function->getAttrOfType<IntegerAttr>(subgroupSizeAttrName))
    launch->subgroup_size = size.getInt();
  for (auto array : function.getOps<memref::AllocOp>())
    launch->local_bytes += array.getType().getNumElements() *
                           storageBytes(array.getType().getElementType());
  for (unsigned argument : llvm::seq(function.getNumArguments())) {
    unsigned array =
        launch->arguments.emplace_back(arrayNumber(function, argument));
    if (auto attribute =
            function.getArgAttrOfType<PackingAttr>(argument, packingAttrName);
        attribute && !tilewright::findPacking(variant, array))
      addPacking(variant, array, attribute);
    if (array >= operands) {
      variant.scratch.resize(
          std::max(variant.scratch.size(), array - operands + 1));
      variant.scratch[array - operands] = describeArray(
          function.getArgument(argument), elementCountOf(function, argument),
          function.getArgAttr(argument, faultWordsAttrName)
              ? format::Role::Faults
          : function.getArgAttr(argument, symbolsAttrName)
              ? format::Role::Sizes
              : format::Role::Input,
          extents);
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
  llvm::append_range(description.typical, formula->typical);
  ExtentList extents(description.extents);
  auto addOperand = [&](Value tensor, format::Role role) {
    description.operands.push_back(
        describeArray(tensor, elementsOf(tensor), role, extents));
  };
  for (BlockArgument input : kernel.getInputs())
    addOperand(input, kernel.isConstant(input.getArgNumber())
                          ? format::Role::Constant
                          : format::Role::Input);
  if (kernel.getInPlace())
    description.operands.back()->role = format::Role::Updated;
  else
    addOperand(kernel.getOutput(), format::Role::Output);
  llvm::raw_string_ostream source(description.source);
  kernel->print(source, OpPrintingFlags().useLocalScope().assumeVerified());
  return description;
}

KernelSource::KernelSource(Workspace &workspace,
                           const format::KernelT &description)
    : workspace(workspace), description(description),
      module(
          parseSourceString<ModuleOp>(description.source, &workspace.context)) {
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

KernelSource::Outline KernelSource::outline(const Schedule &schedule) const {
  OpBuilder builder(op());
  Outline found;
  DenseMap<Value, size_t> numbers;
  auto number = [&](Value value) {
    return llvm::hash_value(
        numbers.try_emplace(value, numbers.size()).first->second);
  };
  auto add = [&](Operation *op) {
    ++found.operations;
    // Here, so that two loops of one length differ.
    for (Region &region : op->getRegions())
      llvm::for_each(region.getArguments(), number);
    found.hash = llvm::hash_combine(
        found.hash,
        OperationEquivalence::computeHash(
            op, number, number, OperationEquivalence::IgnoreLocations));
  };
  schedule.lower(builder, description.name, analysis)
      ->walk<WalkOrder::PreOrder>(add);
  return found;
}

format::VariantT
KernelSource::generate(const Schedule &schedule, const Profile &profile,
                       const std::filesystem::path &dumpFolder) const {
  OpBuilder builder(op());
  OwningOpRef<gpu::GPUModuleOp> lowered =
      schedule.lower(builder, description.name, analysis);
  if (!profile.halfFeature().empty())
    useHalfArithmetic(*lowered);
  if (!profile.code().dividesExactly)
    roundExactly(*lowered);
  if (!profile.isHost() && profile.firstOf(profile.code().dots).empty())
    expandDots(*lowered);
  mergeArguments(*lowered, profile.maxArguments);
  if (!dumpFolder.empty()) {
    op().setSchedule(schedule.text());
    workspace.dump(dumpFolder / (description.name + ".mlir"), *module);
  }
  workspace.check(verify(*lowered));
  workspace.check(verifyKernelIr(*lowered));

  format::VariantT variant;
  variant.format = profile.format;
  variant.schedule = schedule.text();
  ExtentList extents(variant.extents);
  for (auto function : lowered->getOps<gpu::GPUFuncOp>())
    addLaunch(variant, function, description.operands.size(), extents);
  workspace.check(profile.code().emit(*lowered, profile, variant));
  variant.generator = generatorVersion;
  variant.convention = tilewright::operandConvention;
  variant.checksum = tilewright::variantChecksum(variant);
  if (!dumpFolder.empty())
    for (const auto &[suffix, code] : tilewright::codeFiles(variant))
      workspace.dump(dumpFolder / (description.name + suffix), code);
  return variant;
}

} // namespace mlir::tw
