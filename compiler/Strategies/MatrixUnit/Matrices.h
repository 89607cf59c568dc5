// The operations of a matrix unit, which a whole subgroup does together. Which
// work-item holds which element is the device's secret, so matrices come and go
// through local memory.

#pragma once

#include "compiler/Strategies/GroupProduct/LocalTile.h"

namespace mlir::tw {

class Matrices {
public:
  enum class Side : uint8_t { Left, Right };

  /// `unit` has the rows, columns and steps of one product.
  Matrices(CodeBuilder &code, const GroupTile &schedule,
           ArrayRef<int64_t> unit);

  /// A factor in f16, whose lines lie `stride` apart. They are its rows, unless
  /// it is transposed.
  Value load(Side side, Value buffer, const Index &position, int64_t stride,
             bool isTransposed = false) const;
  /// The same from a tile, whose own axis runs down the matrix or across it.
  Value load(Side side, const LocalTile &tile, bool ownRunsDown,
             const Index &own, const Index &step, const Index &copy = {}) const;

  /// Sums in f32, which are listed by row and then by column.
  Values zeros(int64_t count) const;
  /// Adds the product of each left factor with each right one.
  void addProducts(Values &sums, function_ref<Value(int64_t)> left,
                   ArrayRef<Value> rights) const;
  /// The position and the stride count in the buffer's elements.
  void store(Value sums, Value buffer, const Index &position,
             int64_t stride) const;

  const int64_t rows;
  const int64_t columns;
  const int64_t steps;
  /// Its number in the group.
  const Index subgroup;

private:
  CodeBuilder &code;
};

/// The f16 that `term` widens, or null.
const Term *halfUnder(const Term *term);

} // namespace mlir::tw
