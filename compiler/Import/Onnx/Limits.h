// How large a model may be. Each limit lies well above what real models need,
// and keeps a damaged one from taking unbounded time, memory or stack.

#pragma once

#include <cstdint>

namespace mlir::tw {

/// With functions inlined and loops unrolled.
constexpr int64_t maxNodes = 200'000;
/// Of subgraphs and calls of functions.
constexpr int64_t maxNesting = 64;
/// Of one whose members are known when compiling.
constexpr int64_t maxSequenceLength = 10'000;

} // namespace mlir::tw
