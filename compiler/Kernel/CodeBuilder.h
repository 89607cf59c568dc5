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
  /// The function's arguments are all the kernel's arrays in order, except that
  /// array number `written` comes last.
  CodeBuilder(gpu::GPUFuncOp function, unsigned written);

  ImplicitLocOpBuilder builder;

  /// Reads the kernel's symbols from `array`. It must come before all else.
  void loadSymbols(unsigned array);

  /// A variable for `value`, which lies in [0, extent).
  Index bind(Value value, const Extent &extent);
  /// `index` in a variable of its own, where it is known to lie in [0, extent).
  /// Any lanes must be consecutive, and start at a multiple of their number.
  Index within(const Index &index, const Extent &extent);
  /// The same for the nearest such index.
  Index clamped(const Index &index, const Extent &extent);
  /// `index` must not use the lane.
  Value emit(const Index &index);
  Value constant(TypedAttr value);
  /// Whether all the bounds hold. None may be decided, or use the lane.
  Value test(ArrayRef<Bound> bounds);

  /// An operation like `model` on scalars or vectors.
  Value apply(Operation *model, Values operands);
  /// Of floats, or else of words' bytes, as in tw.dot.
  Value multiplyAdd(Value left, Value right, Value addend);

  /// A scalar as a vector. A vector, or a width of one, changes nothing.
  Value widen(Value value, int64_t width);
  /// A scalar is the same in every lane.
  Value lane(Value value, int64_t position);
  /// Combines the lanes by `combine`, a half with a half.
  Value acrossLanes(Value vector, function_ref<Value(Value, Value)> combine);
  Value fromLanes(int64_t width, function_ref<Value(int64_t)> valueAt);

  Value argument(unsigned array);
  /// An array of the work-item's own.
  Value allocate(Type element, int64_t count);
  /// An array in the work-group's local memory.
  Value allocateShared(Type element, int64_t count);
  /// Every work-item of the group must reach it.
  void barrier();

  /// These use one vector access where the lanes are consecutive.
  Value load(Value buffer, const Index &index);
  void store(Value buffer, const Index &index, Value value);
  /// Sets the kernel's fault word `number` if any lane of `condition` holds.
  void raiseFault(int64_t number, Value condition);
  /// A hint. The index may lie outside the buffer.
  void prefetch(Value buffer, const Index &index);

  /// Runs `body` for each number in [begin, end), carrying values through it.
  /// Unless it runs from zero to a constant, `mostTrips` must bound its length.
  Values loop(Value begin, Value end, const Values &carried,
              function_ref<Values(Value, const Values &)> body,
              const Extent &mostTrips = 0);
  /// Runs `body` on the first number and the size of each part of [0, total):
  /// in a loop for those of full `size` if there may be several, and then for
  /// the rest.
  Values inParts(
      const Extent &total, int64_t size, Values carried,
      function_ref<Values(const Index &, const Extent &, const Values &)> body);
  /// The same, but a rest that is open comes in chunks of one.
  Values
  inChunks(const Extent &total, int64_t size, Values carried,
           function_ref<Values(const Index &, int64_t, const Values &)> body);
  /// Runs `body` for each number below `count`.
  void forEach(const Extent &count, function_ref<void(const Index &)> body);
  /// Runs `body` where all the bounds hold.
  void when(ArrayRef<Bound> bounds, function_ref<void()> body);
  void when(Value condition, function_ref<void()> body);
  /// Runs `taken` where all the bounds hold, and `skipped` elsewhere.
  void either(ArrayRef<Bound> bounds, function_ref<void()> taken,
              function_ref<void()> skipped);
  /// The results of `taken` if `condition` holds, else those of `skipped`.
  Values branch(Value condition, function_ref<Values()> taken,
                function_ref<Values()> skipped);

  /// The same for whether all `bounds` hold, with one side alone if that is
  /// known.
  Values branch(ArrayRef<Bound> bounds, function_ref<Values()> taken,
                function_ref<Values()> skipped);

  /// The values of terms, by the coordinates that they depend on.
  ScopedCache<std::pair<const Term *, Indices>, Value> terms;

private:
  using OperationKey = std::pair<const void *, SmallVector<void *, 3>>;

  Value emit(const Atom &atom);
  Value divideSigned(const Atom &atom, Value divisor);
  Value emit(const Extent::Unknown &unknown);
  /// Open ones are worked out once, at the start of the function.
  Value emitExtent(const Extent &extent);
  Value once(const void *kind, ValueRange operands, function_ref<Value()> make);
  template <typename Op>
  Value once(Value left, Value right);
  Value emitLoad(Value buffer, const Index &index);
  /// Fills `block`, and forgets what was emitted in it.
  void fill(Block *block, function_ref<Values()> body);

  gpu::GPUFuncOp function;
  unsigned written;
  Values variables{Value()};
  DenseMap<Attribute, Value> constants;
  Values symbols;
  DenseMap<Attribute, Value> extents;
  /// The last of those that the function starts with.
  Operation *preamble = nullptr;
  ScopedCache<OperationKey, Value> operations;
  ScopedCache<std::pair<void *, Index>, Value> loads;
};

/// Erases the operations whose results nothing needs.
void eraseDeadCode(Block &block);

/// Whether `buffer` lies in local memory.
bool isShared(Value buffer);

/// Whether `buffer` is the argument that holds a kernel's fault words.
bool holdsFaultWords(BlockArgument buffer);
/// The lanes of a vector, or 1.
int64_t widthOf(Value value);

} // namespace mlir::tw
