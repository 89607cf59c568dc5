// Converts arithmetic and control flow with MLIR's patterns, and declares what
// the result uses and no more.

#include "compiler/Target/Spirv/EntryPoint.h"
#include "compiler/Target/Spirv/Stages.h"
#include "runtime/Package/Features.h"

#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Conversion/UBToSPIRV/UBToSPIRV.h"
#include "mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/Target/SPIRV/Serialization.h"

namespace mlir::tw::spv {
namespace {

namespace feature = tilewright::feature;
using spirv::Capability;
using spirv::Extension;

/// What a module declares, and the features that stand for it.
struct Needs {
  Needs(spirv::ModuleOp module, const Profile &profile) : profile(profile) {
    if (!profile.isVulkan())
      capabilities = {Capability::Kernel, Capability::Addresses,
                      Capability::Int64,  Capability::Int16,
                      Capability::Int8,   Capability::Vector16};
    else
      capabilities = {Capability::Shader};
    // The runtime declares the controls, and this code counts on them.
    if (profile.isVulkan() && profile.has(feature::vulkanSpecialFloats))
      features.emplace(feature::vulkanSpecialFloats);
    module.walk([&](Operation *op) {
      for (Type type : op->getResultTypes())
        add(type);
      if (profile.isVulkan() && isa<arith::TruncFOp>(op) &&
          op->getResult(0).getType().isF16())
        features.emplace(feature::vulkanExactHalves);
      if (isa<spirv::GroupFAddOp>(op))
        add(Capability::Groups, profile.subgroupFeature());
      if (isa<spirv::GroupNonUniformFAddOp>(op))
        add(Capability::GroupNonUniformArithmetic, profile.subgroupFeature());
      if (isa<spirv::SUDotOp>(op)) {
        add(Capability::DotProduct, feature::vulkanDots);
        capabilities.insert(Capability::DotProductInput4x8BitPacked);
        extensions.insert(Extension::SPV_KHR_integer_dot_product);
      }
      if (auto product = dyn_cast<spirv::KHRCooperativeMatrixMulAddOp>(op))
        addMatrices(product);
    });
  }

  void add(Capability capability, std::string_view name) {
    capabilities.insert(capability);
    features.emplace(name);
  }

  void add(Type type) {
    if (auto pointer = dyn_cast<spirv::PointerType>(type))
      return add(pointer.getPointeeType());
    if (auto composite = dyn_cast<spirv::CompositeType>(type))
      return add(composite.getElementType(0));
    if (getElementTypeOrSelf(type).isF64())
      add(Capability::Float64,
          profile.isVulkan() ? feature::vulkanDoubles : feature::openclDoubles);
    if (getElementTypeOrSelf(type).isF16())
      add(Capability::Float16,
          profile.isVulkan() ? feature::vulkanHalves : feature::openclHalves);
  }

  void addMatrices(spirv::KHRCooperativeMatrixMulAddOp product) {
    auto left = cast<spirv::CooperativeMatrixType>(product.getA().getType());
    auto right = cast<spirv::CooperativeMatrixType>(product.getB().getType());
    add(Capability::CooperativeMatrixKHR,
        feature::matrix(feature::vulkanMatrices, left.getRows(),
                        right.getColumns(), left.getColumns()));
    capabilities.insert({Capability::VulkanMemoryModel,
                         Capability::VulkanMemoryModelDeviceScope,
                         Capability::GroupNonUniform});
    extensions.insert({Extension::SPV_KHR_cooperative_matrix,
                       Extension::SPV_KHR_vulkan_memory_model});
  }

  spirv::VerCapExtAttr attribute(spirv::Version version,
                                 MLIRContext *context) const {
    return spirv::VerCapExtAttr::get(version, llvm::to_vector(capabilities),
                                     llvm::to_vector(extensions), context);
  }

  const Profile &profile;
  std::set<Capability> capabilities;
  std::set<Extension> extensions;
  std::set<std::string> features;
};

/// The patterns choose between OpenCL's instructions and Vulkan's by what
/// `needs` allows.
LogicalResult convertRest(spirv::ModuleOp module, Needs needs) {
  MLIRContext *context = module.getContext();
  if (needs.profile.isVulkan())
    needs.extensions.insert(Extension::SPV_KHR_storage_buffer_storage_class);
  auto environment =
      spirv::TargetEnvAttr::get(needs.attribute(spirv::Version::V_1_6, context),
                                spirv::getDefaultResourceLimits(context));
  SPIRVTypeConverter types(environment);
  RewritePatternSet patterns(context);
  ScfToSPIRVContext loops;
  arith::populateArithToSPIRVPatterns(types, patterns);
  populateMathToSPIRVPatterns(types, patterns);
  populateSCFToSPIRVPatterns(types, loops, patterns);
  populateVectorToSPIRVPatterns(types, patterns);
  ub::populateUBToSPIRVConversionPatterns(types, patterns);
  std::unique_ptr<ConversionTarget> target =
      SPIRVConversionTarget::get(environment);
  target->addLegalOp<spirv::ModuleOp>();
  return applyFullConversion(module, *target, std::move(patterns));
}

/// MLIR passes a loop's results through variables, which it writes at the end
/// of each round. A driver then keeps each sum in two registers. Written in the
/// header, they are just the loop's own values.
void takeResultsFromHeader(spirv::LoopOp loop) {
  Block *header = loop.getHeaderBlock();
  SmallVector<spirv::StoreOp> results;
  for (auto store : loop.getBody().getOps<spirv::StoreOp>())
    if (store.getPtr().getDefiningOp<spirv::VariableOp>())
      results.push_back(store);
  for (auto [store, carried] :
       llvm::zip_equal(results, header->getArguments().drop_front())) {
    store->moveBefore(header->getTerminator());
    store.getValueMutable().set(carried);
  }
}

/// The schedule has done all the unrolling that it wants. And Vulkan lets a
/// driver regroup sums, which would undo the roundings that some formulas rely
/// on.
void forbidRewrites(spirv::ModuleOp module, bool isVulkan) {
  module.walk([&](Operation *op) {
    if (auto loop = dyn_cast<spirv::LoopOp>(op))
      loop.setLoopControl(spirv::LoopControl::DontUnroll);
    if (isVulkan && isa<spirv::FAddOp, spirv::FSubOp>(op))
      op->setAttr("no_contraction", UnitAttr::get(op->getContext()));
  });
}

/// OpenCL's fma is exact, and so emulated on GPUs that lack it. Its mad is
/// whichever is fast, but MLIR has no operation for that.
void relaxMultiplyAdds(MutableArrayRef<uint32_t> words) {
  constexpr size_t headerWords = 5;
  constexpr uint32_t fma = 26;
  constexpr uint32_t mad = 42;
  for (words = words.drop_front(headerWords); !words.empty();
       words = words.drop_front(words[0] >> 16))
    if (spirv::Opcode(words[0] & 0xffff) == spirv::Opcode::OpExtInst &&
        words[4] == fma)
      words[4] = mad;
}

} // namespace

FailureOr<SpirvCode> convertModule(ArrayRef<gpu::GPUFuncOp> functions,
                                   const Profile &profile) {
  using spirv::MemoryModel;
  bool isVulkan = profile.isVulkan();
  bool usesMatrices = llvm::any_of(functions, [](gpu::GPUFuncOp function) {
    return function
        .walk([](gpu::SubgroupMmaComputeOp) { return WalkResult::interrupt(); })
        .wasInterrupted();
  });
  OpBuilder builder(functions.front()->getContext());
  OwningOpRef<spirv::ModuleOp> result =
      spirv::ModuleOp::create(builder, functions.front()->getLoc(),
                              isVulkan ? spirv::AddressingModel::Logical
                                       : spirv::AddressingModel::Physical64,
                              !isVulkan      ? MemoryModel::OpenCL
                              : usesMatrices ? MemoryModel::Vulkan
                                             : MemoryModel::GLSL450);
  Target target{profile, *result, usesMatrices};
  for (gpu::GPUFuncOp function : functions)
    addEntryPoint(target, function);
  Needs needs(*result, profile);
  if (failed(convertRest(*result, needs)))
    return failure();
  result->walk(takeResultsFromHeader);
  forbidRewrites(*result, isVulkan);
  result->setVceTripleAttr(
      needs.attribute(isVulkan ? spirv::Version::V_1_3 : spirv::Version::V_1_0,
                      builder.getContext()));
  SmallVector<uint32_t> words;
  if (failed(spirv::serialize(*result, words)))
    return failure();
  if (!isVulkan)
    relaxMultiplyAdds(words);
  return SpirvCode{{words.begin(), words.end()}, needs.features};
}

} // namespace mlir::tw::spv
