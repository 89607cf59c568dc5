// The names by which variants ask for, and devices and profiles offer, what not
// every device has. Packages hold them, so they never change.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tilewright::feature {

inline constexpr std::string_view openclDoubles = "cl_khr_fp64";
inline constexpr std::string_view openclHalves = "cl_khr_fp16";
/// Offered only where pointers have 64 bits, as those in our SPIR-V do.
inline constexpr std::string_view openclSpirv = "cl_khr_il_program";
inline constexpr std::string_view openclSubgroups = "cl_khr_subgroups";
/// The same functions, which some drivers list under this name alone.
inline constexpr std::string_view intelSubgroups = "cl_intel_subgroups";

inline constexpr std::string_view vulkanDoubles = "shaderFloat64";
inline constexpr std::string_view vulkanHalves = "shaderFloat16";
inline constexpr std::string_view vulkanSpecialFloats =
    "shaderSignedZeroInfNanPreserveFloat32";
inline constexpr std::string_view vulkanSpecialHalves =
    "shaderSignedZeroInfNanPreserveFloat16";
inline constexpr std::string_view vulkanSpecialDoubles =
    "shaderSignedZeroInfNanPreserveFloat64";
/// f16 can round to the nearest even and keep its subnormals, whatever the
/// other types do.
inline constexpr std::string_view vulkanExactHalves = "exactFloat16";
inline constexpr std::string_view vulkanSubgroups = "subgroupArithmetic";
inline constexpr std::string_view vulkanDots = "shaderIntegerDotProduct";
/// A work-item may go round its loops more than `shortLoopTrips` times in all.
inline constexpr std::string_view vulkanLongLoops = "longLoops";
inline constexpr std::int64_t shortLoopTrips = 65535;

/// The host's instruction sets. Each level of x86-64 includes those before it.
inline constexpr std::string_view hostX86 = "x86-64";
inline constexpr std::string_view hostAvx2 = "x86-64-v3";
inline constexpr std::string_view hostAvx512 = "x86-64-v4";
inline constexpr std::string_view hostArm = "aarch64";
/// Dot products of bytes. Only the code that uses one asks for it.
inline constexpr std::string_view hostAvx2Dots = "avxvnni";
inline constexpr std::string_view hostAvx512Dots = "avx512vnni";
inline constexpr std::string_view hostArmDots = "dotprod";

/// NVIDIA's instruction for the dot product of bytes, as inline PTX.
inline constexpr std::string_view ptxDots = "ptxDot";

/// Matrix units that multiply f16 and add f32. These are followed by a shape.
inline constexpr std::string_view vulkanMatrices = "cooperativeMatrix";
inline constexpr std::string_view ptxMatrices = "ptxMatrix";

inline std::string matrix(std::string_view kind, std::int64_t rows,
                          std::int64_t columns, std::int64_t depth) {
  return std::string(kind) + std::to_string(rows) + "x" +
         std::to_string(columns) + "x" + std::to_string(depth);
}

} // namespace tilewright::feature
