// The softmax of an attention whose keys come a tile at a time. Each row keeps
// its largest score so far, and the sum of its powers against that.

#pragma once

#include "compiler/Kernel/TermEmitter.h"
#include "compiler/Strategies/GroupAttention/GroupAttention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {

class TileSoftmax {
public:
  /// For the group at position `batch`.
  TileSoftmax(TermEmitter &terms, const AttentionView &view,
              const Index &batch);

  Value number(double value) const;
  /// A NaN in `x` is passed over here, and reaches the sum through its power.
  Value larger(Value y, Value x) const;
  Value add(Value x, Value y) const;

  /// Appends the score of each lane of `key`, from its product with the query.
  /// That is minus infinity past the last key. A row past the last repeats it.
  void finishScores(const Index &row, const Index &key, Value product,
                    Values &scores) const;
  /// Raises a row's `largest` to `agreed`, turns `scores` into their powers,
  /// and adds those to `sum`. Returns the factor that rescales earlier results.
  Value advance(Value &largest, Value agreed, Value &sum, Values &scores) const;
  /// Stores the weighted `sums` at vectors of `columns`, over the row's total.
  void storeRow(const Index &row, Value total, ArrayRef<Index> columns,
                ArrayRef<Value> sums) const;

  /// It has the coordinates of the batch.
  Point point;

private:
  Value choose(arith::CmpFPredicate test, Value x, Value y, Value yes,
               Value no) const;

  TermEmitter &terms;
  CodeBuilder &code;
  ImplicitLocOpBuilder &b;
  const AttentionView &view;
};

} // namespace mlir::tw
