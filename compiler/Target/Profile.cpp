// What follows from a profile's features, in each format.

#include "compiler/Target/Profile.h"

#include "runtime/Package/Features.h"

namespace mlir::tw {
namespace {

namespace feature = tilewright::feature;
using tilewright::format::DeviceKind;

/// `profile`, with the shape of `model`'s work-items and compute units.
Profile shapedLike(Profile profile, const Profile &model) {
  for (int64_t Profile::*field :
       {&Profile::vectorWidth, &Profile::registers, &Profile::subgroupSize,
        &Profile::unitLanes, &Profile::unitItems, &Profile::unitRegisters,
        &Profile::unitLocalMemoryBytes})
    profile.*field = model.*field;
  if (!profile.device)
    profile.maxGroupSize = std::max(profile.maxGroupSize, model.maxGroupSize);
  return profile;
}

} // namespace

bool Profile::accepts(FormatId id) const {
  if (!device)
    return isHost() == (id == FormatId::Host);
  return tilewright::DeviceInfo{.identity = *device,
                                .features = {features.begin(), features.end()}}
      .accepts(id);
}

SmallVector<Profile::FormatId> Profile::usualFormats() const {
  if (device || kind == DeviceKind::Cpu)
    return {format};
  return {FormatId::OpenCLC, FormatId::VulkanSpirv};
}

Profile Profile::emitting(FormatId id) const {
  Profile result = *this;
  result.format = id;
  bool isOnCpu = kind == DeviceKind::Cpu && !has(Quirk::EmulatedLanes);
  if (isOnCpu && result.isVulkan()) {
    Profile software = *builtInProfile("lavapipe");
    result = shapedLike(result, software);
    result.quirks = software.quirks;
  }
  if (isOnCpu && !result.isVulkan())
    result.family = Family::Cpu;
  else if (result.has(Quirk::EmulatedLocalMemory))
    result.family = Family::GpuDirect;
  else
    result.family = Family::Gpu;
  if (result.code().trustsMatrices && !result.matrixShapes().empty() &&
      result.family == Family::Gpu && !result.has(Quirk::EmulatedMatrixUnits))
    result.family = Family::GpuMatrix;
  return result;
}

Profile Profile::keepingTo(Family only) const {
  Profile result = *this;
  if (isCpu() && only != Family::Cpu) {
    result = shapedLike(result, *builtInProfile("generic-gpu"));
    result.vectorWidth = vectorWidth;
    result.registers = registers;
  }
  result.family = only;
  result.keepsToFamily = true;
  return result;
}

std::string_view Profile::firstOf(ArrayRef<std::string_view> wanted) const {
  const auto *found =
      llvm::find_if(wanted, [&](std::string_view name) { return has(name); });
  return found == wanted.end() ? "" : *found;
}

SmallVector<SmallVector<int64_t>> Profile::matrixShapes() const {
  SmallVector<SmallVector<int64_t>> shapes;
  ArrayRef<int64_t> sides = code().matrixSides;
  for (int64_t rows : sides)
    for (int64_t columns : sides)
      for (int64_t steps : sides)
        if (has(feature::matrix(code().matrices, rows, columns, steps)))
          shapes.push_back({rows, columns, steps});
  return shapes;
}

} // namespace mlir::tw
