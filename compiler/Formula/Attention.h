// Recognises softmax(scores) @ values, however an exporter spelt the softmax.

#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tw {

/// A work-item keeps a whole row of the result in private memory.
constexpr int64_t maxValueWidth = 512;

struct AttentionMatch {
  /// The product's operands.
  OpOperand *weights = nullptr;
  OpOperand *values = nullptr;
  /// What the softmax is taken of.
  Value scores;
  /// The operations from the scores to the weights. Nothing else uses them.
  SmallVector<Operation *> softmax;
  /// Whether weights that are NaN, as in a row that is masked whole, become
  /// zero.
  bool zeroesNaN = false;
};

/// Matches the product, if its sum runs along the softmax's axis.
std::optional<AttentionMatch> matchAttention(Operation *op);

/// Whether it would match if nothing else used the softmax.
bool multipliesSoftmax(Operation *op);

} // namespace mlir::tw
