// What follows from a profile's features, in each format.

#include "compiler/Schedule/Profile.h"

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

bool Profile::accepts(CodeFormat code) const {
  if (!device)
    return isHost() == (code == CodeFormat::Host);
  return tilewright::DeviceInfo{.identity = *device,
                                .features = {features.begin(), features.end()}}
      .accepts(code);
}

SmallVector<Profile::CodeFormat> Profile::usualFormats() const {
  if (device || kind == DeviceKind::Cpu)
    return {format};
  return {CodeFormat::OpenCLC, CodeFormat::VulkanSpirv};
}

Profile Profile::emitting(CodeFormat code) const {
  Profile result = *this;
  result.format = code;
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
  // Inline PTX waits for the tuner to have checked it on the device.
  if (result.isVulkan() && !result.matrixShapes().empty() &&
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

std::string_view Profile::halfFeature() const {
  std::string_view wanted =
      isVulkan() ? feature::vulkanHalves : feature::openclHalves;
  return has(wanted) ? wanted : "";
}

std::string_view Profile::subgroupFeature() const {
  if (isVulkan())
    return has(feature::vulkanSubgroups) ? feature::vulkanSubgroups : "";
  for (std::string_view wanted :
       {feature::intelSubgroups, feature::openclSubgroups})
    if (has(wanted))
      return wanted;
  return "";
}

SmallVector<SmallVector<int64_t>> Profile::matrixShapes() const {
  SmallVector<SmallVector<int64_t>> shapes;
  if (format == CodeFormat::OpenCLC &&
      has(feature::matrix(feature::ptxMatrices, 16, 16, 16)))
    shapes.push_back({16, 16, 16});
  if (!isVulkan())
    return shapes;
  for (int64_t rows : {16, 8})
    for (int64_t columns : {16, 8})
      for (int64_t steps : {16, 8})
        if (has(feature::matrix(feature::vulkanMatrices, rows, columns, steps)))
          shapes.push_back({rows, columns, steps});
  return shapes;
}

} // namespace mlir::tw
