// The loop over a product's tiles, in its three forms, and the arithmetic in
// it.

#include "compiler/Strategies/GroupProduct/TileProduct.h"

#include "compiler/Target/Number.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {

Indices dealOut(const Index &item, int64_t items, int64_t size,
                int64_t maxWidth) {
  int64_t width = std::min(size / items, maxWidth);
  Indices vectors;
  for (int64_t start = 0; start < size; start += items * width)
    vectors.push_back(item * width + start + lanes(width));
  return vectors;
}

ItemTile::ItemTile(TermEmitter &terms, const GroupTile &schedule,
                   const Index &item, int64_t columnCount, bool rowsAreLines)
    : code(terms.code), schedule(schedule), plan(schedule.plan()), item(item),
      member(item.floorDiv(plan.down * plan.across)),
      rowsAreLines(rowsAreLines) {
  // Wider vectors suit a CPU, which wants its rows as scalars.
  int64_t rowWidth =
      schedule.vectorWidth <= 4 && !rowsAreLines ? schedule.vectorWidth : 1;
  rowVectors = dealOut(item.floorDiv(plan.across).mod(plan.down), plan.down,
                       plan.rows, rowWidth);
  columns = dealOut(item.mod(plan.across), plan.across, columnCount,
                    schedule.vectorWidth);
  for (const Index &vector : rowVectors)
    for (int64_t lane : llvm::seq(laneCount(vector)))
      rows.push_back(vector.substitute(laneVariable, lane));
}

Values ItemTile::zeros(Type type) const {
  return Values(rows.size() * columns.size(),
                code.widen(code.constant(code.builder.getZeroAttr(type)),
                           laneCount(columns[0])));
}

Values ItemTile::multiply(const Values &sums, Load left, Load right) const {
  auto addStep = [&](const Index &step, function_ref<Value(size_t)> rowsAt,
                     Values &partial) {
    Values across = llvm::map_to_vector(
        columns, [&](const Index &at) { return right(at, step); });
    Value *sum = partial.begin();
    for (size_t vector : llvm::seq(rowVectors.size())) {
      Value down = rowsAt(vector);
      for (int64_t lane : llvm::seq(widthOf(down))) {
        Value row = code.lane(down, lane);
        for (Value column : across) {
          *sum = code.multiplyAdd(row, column, *sum);
          ++sum;
        }
      }
    }
  };
  int64_t width = rowsAreLines ? schedule.vectorWidth : 1;
  auto addSteps = [&](const Index &step, Values &partial) {
    if (!rowsAreLines)
      return addStep(
          step, [&](size_t at) { return left(rowVectors[at], step); }, partial);
    Values lines = llvm::map_to_vector(
        rows, [&](const Index &row) { return left(row, step + lanes(width)); });
    for (int64_t lane : llvm::seq(width))
      addStep(
          step + lane, [&](size_t at) { return code.lane(lines[at], lane); },
          partial);
  };
  int64_t share = plan.steps / plan.team;
  return code.inChunks(share, schedule.itemTile[2], sums,
                       [&](const Index &first, int64_t count, Values partial) {
                         for (int64_t step = 0; step < count; step += width)
                           addSteps(member * share + first + step, partial);
                         return partial;
                       });
}

/// Parts are added in the order of the members, so that every run gives the
/// same bits.
void ItemTile::unload(const Values &sums, Value shared, StoreSums store) const {
  int64_t area = plan.rows * plan.columns;
  for (auto [at, sum] : llvm::enumerate(sums)) {
    const Index &row = rows[at / columns.size()];
    const Index &column = columns[at % columns.size()];
    if (plan.team == 1)
      store(row, column, sum);
    else
      code.store(shared, member * area + row * plan.columns + column, sum);
  }
  if (plan.team == 1)
    return;
  code.barrier();
  int64_t width = laneCount(columns[0]);
  int64_t vectors = area / width;
  auto addUp = [&](const Index &number) {
    Index position = number * width + lanes(width);
    Value total = code.load(shared, position);
    for (int64_t other = 1; other < plan.team; ++other)
      total = Number(code, total) +
              Number(code, code.load(shared, position + other * area));
    store(number.floorDiv(plan.columns / width),
          number.mod(plan.columns / width) * width + lanes(width), total);
  };
  code.forEach(llvm::divideCeilSigned(vectors, schedule.group),
               [&](const Index &round) {
                 Index number = round * schedule.group + item;
                 code.when(Bound{number, vectors},
                           [&] { addUp(code.within(number, vectors)); });
               });
}

Values
forEachTile(CodeBuilder &code, const GroupTile &schedule,
            ArrayRef<LocalTile *> tiles, const Index &first,
            const Extent &count, const Values &sums,
            function_ref<Values(const Values &, const Index &, const Index &)>
                multiply) {
  SmallVector<size_t> shares(tiles.size());
  auto fetch = [&](const Index &number) {
    Values all;
    for (auto [tile, size] : llvm::zip_equal(tiles, shares)) {
      Values share = tile->fetch(first + number * schedule.groupTile[2]);
      size = share.size();
      all.append(share);
    }
    return all;
  };
  auto store = [&](ArrayRef<Value> all, const Index &copy) {
    for (auto [tile, size] : llvm::zip_equal(tiles, shares)) {
      tile->store(all.take_front(size), copy);
      all = all.drop_front(size);
    }
  };

  // The loop carries, after the sums, a queue of the tiles that were fetched
  // ahead. It is unrolled until each is back in its place, as moving a register
  // would wait for its load.
  int64_t ahead = 0;
  if ((schedule.prefetch || schedule.doubleBuffer) && !count.atMost(1))
    ahead = count.isFixed() ? std::min(schedule.stages, count.fixed())
                            : schedule.stages;
  bool alternates = schedule.doubleBuffer && ahead > 0;
  auto addTile = [&](const Index &number, ArrayRef<Value> state) {
    ArrayRef<Value> queue = state.drop_front(sums.size());
    Values waiting = ahead > 0 ? Values(queue.take_front(llvm::sum_of(shares)))
                               : fetch(number);
    Index copy = alternates ? number.mod(2) : Index();
    store(waiting, copy);
    code.barrier();
    Values later;
    if (ahead > 0) {
      later.assign(queue.drop_front(waiting.size()));
      later.append(code.branch(
          Bound{number + ahead, count},
          [&] { return fetch(code.within(number + ahead, count)); },
          [&] { return waiting; }));
    }
    Values after =
        multiply(Values(state.take_front(sums.size())), number, copy);
    // With two copies, the next round's barrier keeps this one from being
    // overwritten.
    if (!alternates)
      code.barrier();
    after.append(later);
    return after;
  };
  Values carried = sums;
  for (int64_t number : llvm::seq(ahead))
    carried.append(fetch(number));
  carried = code.inChunks(count, std::max<int64_t>(ahead, 1), carried,
                          [&](const Index &start, int64_t size, Values state) {
                            for (int64_t number : llvm::seq(size))
                              state = addTile(start + number, state);
                            return state;
                          });
  if (alternates)
    code.barrier();
  carried.truncate(sums.size());
  return carried;
}

void storeLanes(CodeBuilder &code, const Index &columns, const Extent &extent,
                int64_t run, Value value,
                function_ref<void(const Index &, Value)> store) {
  int64_t width = laneCount(columns);
  Index first = columns.substitute(laneVariable, 0);
  auto storeEach = [&](const Index &start, int64_t count) {
    for (int64_t lane : llvm::seq(count))
      storeLanes(code, start + lane, extent, run, code.lane(value, lane),
                 store);
  };
  if (run % width != 0 && extent != run)
    return storeEach(first, width);
  Extent whole = extent.floorDiv(width) * width;
  if (whole != 0)
    code.when(Bound{first, whole},
              [&] { store(code.within(columns, whole), value); });
  if (whole != extent)
    code.when(Bound{first - whole, 1},
              [&] { storeEach(whole, (extent - whole).fixed()); });
}

MatrixProduct::MatrixProduct(const GroupTile &schedule, const Extent &rows,
                             const Extent &columns, int64_t split)
    : schedule(schedule), split(split), columnCount(columns),
      rowTiles(rows.ceilDiv(schedule.groupTile[0])),
      columnTiles(columns.ceilDiv(schedule.groupTile[1])) {}

void MatrixProduct::emit(
    TermEmitter &terms, const Index &group, const Index &item,
    const Index &part, const Factor &left, const Factor &right, int64_t run,
    StoreSums store,
    function_ref<void(const Index &, const Index &)> expect) const {
  CodeBuilder &code = terms.code;
  GroupTilePlan plan = schedule.plan();
  // Groups that run together share the tiles of the larger factor.
  bool goesDown = rowTiles.typical() < columnTiles.typical();
  Index top =
      code.within(goesDown ? group.mod(rowTiles) : group.floorDiv(columnTiles),
                  rowTiles) *
      plan.rows;
  Index start =
      code.within(goesDown ? group.floorDiv(rowTiles) : group.mod(columnTiles),
                  columnTiles) *
      plan.columns;
  // Apart, each array can have the widest vectors that its own accesses allow.
  Value joint = plan.leavingElements > 0
                    ? code.allocateShared(left.type, plan.allElements())
                    : Value();
  auto stage = [&](Factor factor, bool mayKeepLines, const Index &first,
                   int64_t size, int64_t origin) {
    factor.mayKeepLines = mayKeepLines;
    Value buffer = joint ? joint
                         : code.allocateShared(
                               factor.type, plan.copies * plan.elements(size));
    return LocalTile(terms, schedule, item, buffer, std::move(factor), first,
                     size, joint ? origin : 0);
  };
  LocalTile leftTile = stage(left, plan.keepsLines, top, plan.rows, 0);
  LocalTile rightTile = stage(right, plan.usesMatrixUnit, start, plan.columns,
                              plan.copies * plan.elements(plan.rows));
  auto addUp = [&](const Values &zeros, LocalProduct::Multiply multiply) {
    Extent count = left.steps.ceilDiv(plan.steps * split);
    return forEachTile(code, schedule, {&leftTile, &rightTile},
                       part * (count * plan.steps), count, zeros,
                       [&](const Values &sums, const Index &,
                           const Index &copy) { return multiply(sums, copy); });
  };
  auto storeSums = [&](const Index &row, const Index &columns, Value sums) {
    code.when(Bound{top + row, left.extent}, [&] {
      storeLanes(code, start + columns, columnCount, run, sums,
                 [&](const Index &at, Value value) {
                   store(code.within(top + row, left.extent), at, value);
                 });
    });
  };

  auto aim = [&](const Index &row,
                 const Index &columns) -> std::function<void(Value)> {
    if (!expect || run % laneCount(columns) != 0)
      return std::bind_front(storeSums, row, columns);
    Index down = code.clamped(top + row, left.extent);
    Index across = code.clamped(start + columns, columnCount);
    expect(down, across);
    return [=, this, &code, &left](Value sums) {
      code.when(
          {Bound{top + row, left.extent},
           Bound{(start + columns).substitute(laneVariable, 0), columnCount}},
          [&] { store(down, across, sums); });
    };
  };
  schedule.multiply(
      {terms, item, leftTile, rightTile, joint, addUp, storeSums, aim});
}

void GroupTile::multiply(const LocalProduct &product) const {
  ItemTile tile(product.terms, *this, product.item, groupTile[1],
                product.left.hasStepsInLine());
  Values sums = product.addUp(
      tile.zeros(getElementTypeOrSelf(product.left.buffer)),
      [&](const Values &partial, const Index &copy) {
        auto from = [&](const LocalTile &source) {
          return [&](const Index &own, const Index &step) {
            return product.terms.code.load(source.buffer,
                                           source.position(own, step, copy));
          };
        };
        return tile.multiply(partial, from(product.left), from(product.right));
      });
  tile.unload(sums, product.shared, product.store);
}

} // namespace mlir::tw
