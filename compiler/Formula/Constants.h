// Constant tensors: storing them, reading them, and computing the ones that
// follow from others.

#pragma once

#include "mlir/IR/AsmState.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

#include <vector>

namespace mlir::tw {

class Formula;

AsmResourceBlob copyToBlob(ArrayRef<char> bytes);

/// Past these, an operation on constants is not computed even for a shape.
constexpr int64_t maxFoldedElements = int64_t(1) << 29;
constexpr int64_t maxFoldedSteps = int64_t(1) << 30;
constexpr int64_t maxFoldedReduction = int64_t(1) << 20;

/// A constant of the row-major `bytes`. One element becomes a splat, which
/// kernels inline. More become a resource, which equal contents share.
TypedAttr makeConstant(RankedTensorType type, ArrayRef<char> bytes);
/// The same, without copying. The blob must be aligned for its elements.
TypedAttr makeConstant(RankedTensorType type, AsmResourceBlob blob);

/// The row-major bytes of `constant`, which lie in `storage` unless it is a
/// resource. Fails for a resource whose contents were left out of the IR.
FailureOr<ArrayRef<char>> bytesOf(Attribute constant,
                                  std::vector<char> &storage);

/// The element of a splat, whether it is a constant or a tensor.splat of one,
/// as an open shape needs; or else null.
TypedAttr splatValueOf(Value tensor);
/// Whether it is a splat of a float zero.
bool isZeros(Value tensor);
/// Whether `value` is a splat or a tensor.empty, which need no memory.
bool isUniform(Value value);

/// The distinct tensors that `op` reads, its body's included, but for uniform
/// ones.
SmallVector<Value> tensorsReadBy(Operation *op);

/// Computes tensors that depend on constants alone. It remembers its answers by
/// value, so no operation may be erased while it lives.
class ConstantFolder {
public:
  /// Nothing is that depends on an open extent.
  bool isConstant(Value tensor);
  /// Whether the contents would only save the device some work, or compiling
  /// cannot go on without them.
  enum class Need : uint8_t { Optional, Required };

  /// Fails if `tensor` is not constant, fails a check, or is too costly to
  /// compute here. Optional work takes time in step with the constants' size,
  /// and a second or so besides.
  FailureOr<ArrayRef<char>> bytes(Value tensor, Need need = Need::Optional);
  /// Frees the results that take much memory. They can be computed again.
  void forgetLarge();

private:
  /// The contents of a constant tensor, if they take no more work.
  std::optional<ArrayRef<char>> known(Value tensor);

  bool isWorthComputing(const Formula &formula);

  DenseMap<Value, bool> constant;
  /// Those that have failed, and at what need.
  DenseMap<Value, Need> uncomputable;
  /// The cost of optional work that was out of step with its size.
  double lavished = 0;
  DenseMap<Value, std::vector<char>> computed;
  SmallVector<Value> large;
};

} // namespace mlir::tw
