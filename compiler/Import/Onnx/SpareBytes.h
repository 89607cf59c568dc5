// Finds what a file holds in more bytes than it needs.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// A view of an earlier weight, if `weight` is its transpose; or else `weight`.
/// Exporters write a language model's tied embedding so.
Tensor sharedWithTranspose(const Tensor &weight);

/// The same values in f16 or bf16, if `weight` is large, of f32, and one of
/// those holds them all exactly, as it does a model that was trained in it.
Tensor inFewerBits(const Tensor &weight);

} // namespace mlir::tw
