// Builds the body of one gpu.func: indices, loops, branches and memory
// accesses. It emits nothing twice where the first result is still in scope.

#pragma once

#include "compiler/Formula/Formula.h"
#include "compiler/Kernel/ScopedCache.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tw {

/// In the indices of emitted code, variable 0 is the lane of a vector, and has
/// the vector's width as its extent. The others stand for values.
constexpr unsigned laneVariable = 0;

inline Index lanes(int64_t width) {
  return Index::variable(laneVariable, width);
}
/// The extent of the lane variable in `index`, or 1.
int64_t laneCount(const Index &index);

using Values = SmallVector<Value>;

class CodeBuilder {
public:
  explicit CodeBuilder(gpu::GPUFuncOp function);

  ImplicitLocOpBuilder builder;

  /// A variable for `value`, which lies in [0, extent).
  Index bind(Value value, int64_t extent);
  /// `index` must not use the lane.
  Value emit(const Index &index);
  Value constant(TypedAttr value);
  /// Whether all the bounds hold. None may be decided, or use the lane.
  Value test(ArrayRef<Bound> bounds);

  /// An operation like `model` on scalars or vectors.
  Value apply(Operation *model, Values operands);
  Value multiplyAdd(Value left, Value right, Value addend);

  /// A scalar as a vector. A vector, or a width of one, changes nothing.
  Value widen(Value value, int64_t width);
  /// A scalar is the same in every lane.
  Value lane(Value value, int64_t position);
  Value fromLanes(int64_t width, function_ref<Value(int64_t)> valueAt);

  /// These use one vector access where the lanes are consecutive.
  Value load(unsigned argument, const Index &index);
  void store(unsigned argument, const Index &index, Value value);
  /// A hint. The index may lie outside the argument.
  void prefetch(unsigned argument, const Index &index);

  /// Runs `body` for each number in [begin, end), carrying values through it.
  Values loop(Value begin, Value end, const Values &carried,
              function_ref<Values(Value, const Values &)> body);
  /// The results of `taken` if `condition` holds, else those of `skipped`.
  Values branch(Value condition, function_ref<Values()> taken,
                function_ref<Values()> skipped);

  /// The values of terms, by the coordinates that they depend on.
  ScopedCache<std::pair<const Term *, Indices>, Value> terms;

private:
  using OperationKey = std::pair<const void *, SmallVector<void *, 3>>;

  Value emit(const Atom &atom);
  Value once(const void *kind, ValueRange operands, function_ref<Value()> make);
  template <typename Op>
  Value once(Value left, Value right);
  llvm::Align alignment(unsigned argument, const Index &index) const;
  /// Fills `block`, and forgets what was emitted in it.
  void fill(Block *block, function_ref<Values()> body);

  gpu::GPUFuncOp function;
  Values variables{Value()};
  DenseMap<Attribute, Value> constants;
  ScopedCache<OperationKey, Value> operations;
  ScopedCache<std::pair<unsigned, Index>, Value> loads;
};

/// The lanes of a vector, or 1.
int64_t widthOf(Value value);

} // namespace mlir::tw
