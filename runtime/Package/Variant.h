// What a package and the tuning database agree on about a variant: its checksum
// and how its operands are passed.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace tilewright {

/// The value of Variant.convention that this runtime follows.
inline constexpr std::uint32_t operandConvention = 1;

/// Every argument starts at a multiple of this many bytes.
inline constexpr std::uint64_t operandAlignment = 128;

/// The strictest alignment that a device may ask of an argument.
inline constexpr std::uint64_t insetAlignment = 256;

/// The groups in each row of a launch that folds them: all that Vulkan
/// guarantees along one axis.
inline constexpr std::uint32_t foldedRowGroups = 65535;

inline std::uint64_t insetOf(const format::StepT &step, std::size_t operand) {
  return step.insets.empty() ? 0 : step.insets[operand];
}

inline bool isWritten(const format::OperandT &operand) {
  return operand.role == format::Role::Output ||
         operand.role == format::Role::Updated;
}

/// Of every field but `checksum`. It does not depend on how FlatBuffers lays
/// the fields out.
std::uint64_t variantChecksum(const format::VariantT &variant);

/// The variant's code as a string of bytes.
std::string_view variantCode(const format::VariantT &variant);
/// The part of that which holds one launch's entry point.
std::string_view launchCode(const format::VariantT &variant,
                            const format::LaunchT &launch);

/// The variant's code as files that other tools can read, by the suffix that
/// follows the kernel's name. Under Vulkan, each launch is a module of its own.
std::map<std::string, std::string_view>
codeFiles(const format::VariantT &variant);

/// As --emit spells it.
std::string_view formatName(format::CodeFormat format);

/// For a file that holds a variant's code, such as ".cl".
const char *fileExtension(format::CodeFormat format);

/// Null if the variant takes the operand as it is stored.
const format::PackingT *findPacking(const format::VariantT &variant,
                                    std::size_t operand);

} // namespace tilewright
