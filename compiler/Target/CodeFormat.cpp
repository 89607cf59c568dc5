// The table of formats.

#include "compiler/Target/CodeFormat.h"

#include "compiler/Target/Host/Host.h"
#include "compiler/Target/OpenCL.h"
#include "compiler/Target/Spirv/Spirv.h"
#include "runtime/Package/Features.h"

#include <map>

namespace mlir::tw {

const CodeFormat &CodeFormat::of(tilewright::format::CodeFormat id) {
  using namespace tilewright::feature;
  using enum tilewright::format::CodeFormat;
  // An OpenCL driver allows a kernel smaller groups the more registers it
  // takes. No GPU is known to go below this.
  constexpr int64_t smallestGroup = 16;
  static const std::map<decltype(id), CodeFormat> all{
      {OpenCLC,
       {.emit = emitOpenCL,
        .api = "opencl",
        .safeGroupSize = smallestGroup,
        .halves = {openclHalves},
        .subgroups = {intelSubgroups, openclSubgroups},
        .dots = {ptxDots},
        .matrices = ptxMatrices,
        .matrixSides = {16}}},
      {OpenCLSpirv,
       {.emit = emitSpirv,
        .api = "opencl",
        .safeGroupSize = smallestGroup,
        .halves = {openclHalves},
        .subgroups = {intelSubgroups, openclSubgroups}}},
      {VulkanSpirv,
       {.emit = emitSpirv,
        .api = "vulkan",
        .safeArguments = 4,
        .halves = {vulkanHalves},
        .subgroups = {vulkanSubgroups},
        .dots = {vulkanDots},
        .matrices = vulkanMatrices,
        .matrixSides = {16, 8},
        .trustsMatrices = true}},
      {Host, {.emit = emitHost, .api = "host", .dividesExactly = true}}};
  return all.at(id);
}

} // namespace mlir::tw
