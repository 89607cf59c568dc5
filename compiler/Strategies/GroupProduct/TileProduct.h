// Multiplies tiles that lie in local memory.

#pragma once

#include "compiler/Strategies/GroupProduct/LocalTile.h"

namespace mlir::tw {

/// The vectors of work-item `item` among `items`, along `size` elements.
Indices dealOut(const Index &item, int64_t items, int64_t size,
                int64_t maxWidth);

/// A work-item's part of its group's tile. Its vectors alternate with those of
/// its neighbours, so that their accesses lie side by side.
class ItemTile {
public:
  using Load = function_ref<Value(const Index &, const Index &)>;

  /// The group's tile has `columnCount` columns. If `rowsAreLines`, the left
  /// factor is loaded in vectors of steps.
  ItemTile(TermEmitter &terms, const GroupTile &schedule, const Index &item,
           int64_t columnCount, bool rowsAreLines = false);

  /// Vectors of rows, and each of their lanes; and vectors of columns.
  Indices rowVectors;
  Indices rows;
  Indices columns;

  /// Sums are listed by row, and then by vector of columns.
  Values zeros(Type type) const;
  /// Adds the products at the work-item's share of the steps. `left` and
  /// `right` load at a position on their own axis and a step.
  Values multiply(const Values &sums, Load left, Load right) const;
  /// Gives `store` each row and vector of columns of the group's tile, with its
  /// sums. A team first adds up its members' in `shared`.
  void unload(const Values &sums, Value shared, StoreSums store) const;

private:
  CodeBuilder &code;
  const GroupTile &schedule;
  GroupTilePlan plan;
  Index item;
  /// The work-item's number in its team.
  Index member;
  bool rowsAreLines;
};

/// Copies `count` tiles of each factor in turn, from step `first`. `multiply`
/// gets the sums so far, the tile's number, and the copy in local memory that
/// holds it. The arrays are free afterwards.
Values
forEachTile(CodeBuilder &code, const GroupTile &schedule,
            ArrayRef<LocalTile *> tiles, const Index &first,
            const Extent &count, const Values &sums,
            function_ref<Values(const Values &, const Index &, const Index &)>
                multiply);

/// One group's product, for a strategy to do the arithmetic of.
struct LocalProduct {
  using Multiply = function_ref<Values(const Values &, const Index &)>;

  TermEmitter &terms;
  Index item;
  const LocalTile &left;
  const LocalTile &right;
  /// Room for leaving sums, which take over that of the factors.
  Value shared;
  /// Copies each tile in turn, from the given zeros. Multiply gets the sums so
  /// far, and the copy in local memory that holds the tile.
  function_ref<Values(const Values &, Multiply)> addUp;
  StoreSums store;
  /// The same as `store`, with the loads of what the sums will be combined with
  /// done now, so that they overlap.
  function_ref<std::function<void(Value)>(const Index &, const Index &)> aim;
};

/// The product of two matrices, a tile for each group.
struct MatrixProduct {
  MatrixProduct(const GroupTile &schedule, const Extent &rows,
                const Extent &columns, int64_t split = 1);

  Extent groups() const { return rowTiles * columnTiles; }

  /// Emits group number `group`, for `part` of the split. `store` gets a row, a
  /// vector of columns that divides `run`, and their sums. `expect` may be told
  /// of that place earlier.
  void emit(TermEmitter &terms, const Index &group, const Index &item,
            const Index &part, const Factor &left, const Factor &right,
            int64_t run, StoreSums store,
            function_ref<void(const Index &, const Index &)> expect = {}) const;

  const GroupTile &schedule;
  int64_t split;
  Extent columnCount;
  Extent rowTiles;
  Extent columnTiles;
};

/// Gives `store` the lanes of `value` at `columns` that lie below `extent`.
/// They go together unless they could cross the end of a `run`.
void storeLanes(CodeBuilder &code, const Index &columns, const Extent &extent,
                int64_t run, Value value,
                function_ref<void(const Index &, Value)> store);

} // namespace mlir::tw
