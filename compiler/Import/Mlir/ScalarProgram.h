// The part of a region that computes one scalar, copied into a body of the
// tensor builder.

#pragma once

#include "compiler/Import/Mlir/Scope.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::tw {

class ScalarProgram {
public:
  /// Gathers what `result` needs from within `owner`, and from `owner` itself.
  /// The source's loop i will be the builder's loop `loops[i]`.
  ScalarProgram(const Scope &scope, Operation *owner, Value result,
                ArrayRef<AffineExpr> loops);

  /// Says what an argument of the owner's block reads. Those that are not told
  /// stand for the loops, as in tensor.generate.
  void bind(BlockArgument argument, const Access &access);
  bool reads(Value argument) const { return leaves.contains(argument); }

  /// The tensor of `shape` that holds the scalar at each point of the loops.
  Tensor map(ArrayRef<Extent> shape) const;
  /// `start`, combined with the scalar at each point of `window`, as by
  /// `combiner`, which is an operation of two operands.
  Tensor fold(const Tensor &start, ArrayRef<Extent> window,
              OperationName combiner) const;

private:
  void gather(Operation *owner);
  /// The leaves that need an input of the builder: all but uniform tensors.
  SmallVector<Access> inputs() const;
  Value emit(ValueRange elements) const;
  Value emit(Operation *op, const DenseMap<Value, Value> &emitted) const;
  Value coordinate(unsigned loop) const;

  const Scope &scope;
  Value result;
  SmallVector<AffineExpr> loops;
  /// Operands first.
  SmallVector<Operation *> ops;
  /// Each cf.assert of the owner's body.
  SmallVector<Operation *> assertions;
  /// The values from outside `ops`. A loop has no tensor.
  llvm::MapVector<Value, Access> leaves;
};

/// The scalar of an arith.constant, in the type that it is held in.
TypedAttr heldScalar(Graph &graph, Attribute value);

} // namespace mlir::tw
