// What a variant's code assumes of the addresses of its arrays.

#pragma once

#include "runtime/Package/Variant.h"

namespace tilewright {

/// Host code asks for no more than malloc gives, from generator 6 on.
inline constexpr std::uint64_t hostAlignment = 16;

inline std::uint64_t assumedAlignment(const format::VariantT &variant) {
  return variant.format == format::CodeFormat::Host && variant.generator >= 6
             ? hostAlignment
             : operandAlignment;
}

} // namespace tilewright
