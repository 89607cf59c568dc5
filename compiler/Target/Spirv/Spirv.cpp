// Runs the stages, and works out what Vulkan's limits ask of a launch.

#include "compiler/Target/Spirv/Spirv.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Lowering.h"
#include "compiler/Package/ExtentList.h"
#include "compiler/Target/ShortFloats.h"
#include "compiler/Target/Spirv/Stages.h"
#include "compiler/Target/Spirv/Validate.h"
#include "dialects/Tilewright.h"
#include "runtime/Package/Features.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <bit>

namespace mlir::tw {
namespace {

/// What Vulkan guarantees along each axis.
constexpr int64_t maxGroups = 65535;

/// The most times that a work-item tests the condition of any loop in `block`.
Extent loopTrips(Block &block) {
  Extent total;
  for (Operation &op : block) {

    Extent inner;
    for (Region &region : op.getRegions())
      if (!region.empty())
        inner += loopTrips(region.front());
    auto loop = dyn_cast<scf::ForOp>(op);
    auto trips = op.getAttrOfType<ExtentAttr>(tripsAttrName);
    total +=
        !loop ? inner
              : (inner + 1) *
                        (trips ? trips.getValue()
                               : *getConstantIntValue(loop.getUpperBound())) +
                    1;
  }
  return total;
}

/// Gives the launch of `function` the grid and the bindings that its code has.
void fitLaunchToVulkan(tilewright::format::LaunchT &launch,
                       gpu::GPUFuncOp function, const Profile &profile) {
  launch.folds_groups = !groupCountOf(function).isFixed();
  if (launch.folds_groups)
    skipSpareGroups(function);
  else
    llvm::copy(spv::foldedGrid(function), launch.groups.begin());
  int64_t window = spv::windowBytes(profile);
  std::vector<uint32_t> arrays = std::exchange(launch.arguments, {});
  for (auto [number, array, type] :
       llvm::enumerate(arrays, function.getArgumentTypes())) {
    auto buffer = cast<MemRefType>(type);
    if (!elementCountOf(function, number).isFixed()) {
      launch.arguments.push_back(array);
      continue;
    }
    auto bytes =
        int64_t(llvm::alignTo(std::max<int64_t>(buffer.getNumElements(), 1) *
                                  storageBytes(buffer.getElementType()),
                              4));
    launch.arguments.insert(launch.arguments.end(),
                            llvm::divideCeilSigned(bytes, window), array);
    launch.window_bytes =
        std::max<uint64_t>(launch.window_bytes, std::min(bytes, window));
  }
}

void convertDot(DotOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.replaceAllUsesWith(Value(spirv::SUDotOp::create(
      b, op.getType(), op.getSignedBytes(), op.getUnsignedBytes(),
      b.getAttr<spirv::PackedVectorFormatAttr>(
          spirv::PackedVectorFormat::PackedVectorFormat4x8Bit))));
  op.erase();
}

/// Adds a module of `functions` to the variant's code.
LogicalResult appendModule(ArrayRef<gpu::GPUFuncOp> functions,
                           const Profile &profile, std::vector<uint8_t> &bytes,
                           std::set<std::string> &features) {
  FailureOr<spv::SpirvCode> code = spv::convertModule(functions, profile);
  if (failed(code))
    return failure();
  if (std::string fault = findSpirvFault(code->words, profile.isVulkan());
      !fault.empty())
    return functions.front()->emitError(fault);
  for (std::byte byte : std::as_bytes(std::span(code->words)))
    bytes.push_back(uint8_t(byte));
  features.merge(code->features);
  return success();
}

} // namespace

int64_t spv::windowBytes(const Profile &profile) {
  // Offsets within a binding are then sure to fit a signed word.
  return int64_t(
      std::bit_floor(std::min<uint64_t>(profile.maxBindingBytes, 1U << 31)));
}

std::array<int64_t, 2> spv::foldedGrid(gpu::GPUFuncOp function) {
  if (!groupCountOf(function).isFixed())
    return {maxGroups, maxGroups};
  int64_t groups = groupCountOf(function).fixed();
  int64_t rows = llvm::divideCeilSigned(groups, maxGroups);
  return {llvm::divideCeilSigned(groups, rows), rows};
}

LogicalResult emitSpirv(gpu::GPUModuleOp module, const Profile &profile,
                        tilewright::format::VariantT &variant) {
  OwningOpRef<gpu::GPUModuleOp> copy = module.clone();
  auto functions = llvm::to_vector(copy->getOps<gpu::GPUFuncOp>());
  std::set<std::string> features;
  for (auto [function, launch] : llvm::zip_equal(functions, variant.launches)) {
    // Vulkan can widen even without f16; see splitIntoWords.
    bool hasHalves = profile.isVulkan()
                         ? profile.has(tilewright::feature::vulkanExactHalves)
                         : !profile.halfFeature().empty();
    holdShortFloatsAsBits(function, {.widen = hasHalves || profile.isVulkan(),
                                     .narrow = hasHalves});
    spv::expandOperations(function, profile);
    if (!profile.isVulkan())
      continue;
    Extent trips = loopTrips(function.front());
    if (Extent(tilewright::feature::shortLoopTrips).atMost(trips))
      features.emplace(tilewright::feature::vulkanLongLoops);
    launch->trips_extent = ExtentList(variant.extents).addIfOpen(trips);
    fitLaunchToVulkan(*launch, function, profile);
    spv::guardSpecialFloats(function, profile);
    // Adreno's driver fails on a module of several entry points.
    launch->code_start = variant.code.size();
    if (failed(spv::splitIntoWords(function)))
      return failure();
    function.walk(convertDot);
    if (failed(appendModule(function, profile, variant.code, features)))
      return failure();
    launch->code_bytes = variant.code.size() - launch->code_start;
  }
  if (!profile.isVulkan() &&
      failed(appendModule(functions, profile, variant.code, features)))
    return failure();
  llvm::append_range(variant.features, features);
  return success();
}

} // namespace mlir::tw
