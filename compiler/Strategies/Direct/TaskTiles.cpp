// From a task's number to its block of each loop, and from there to tiles.

#include "compiler/Strategies/Direct/TaskTiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tw {

namespace {

Extent countBlocks(const Formula &formula, const Direct &schedule,
                   unsigned loop) {
  int64_t block = schedule.block[loop];
  if (!formula.isOpen(loop))
    return llvm::divideCeilSigned(
        tileLoop(formula, schedule, loop).back().endTile(), block);
  return block >= formula.size(loop) &&
                 llvm::is_contained(loopsWithinRows(formula), loop)
             ? 1
             : formula.extents[loop]
                   .ceilDiv(schedule.tile[loop])
                   .ceilDiv(block);
}

} // namespace

TaskTiles::TaskTiles(TermEmitter &terms, const Direct &schedule,
                     const Index &task)
    : schedule(schedule), terms(terms), code(terms.code),
      formula(terms.formula) {
  for (unsigned loop : llvm::seq(formula.parallelLoops))
    loops.push_back(
        {formula.isOpen(loop) ? Runs() : tileLoop(formula, schedule, loop),
         countBlocks(formula, schedule, loop)});
  Index rest = task;
  for (int64_t loop : llvm::reverse(schedule.taskOrder)) {
    Index block = rest.mod(loops[loop].blocks);
    loops[loop].block = code.bind(code.emit(block), loops[loop].blocks);
    rest = rest.floorDiv(loops[loop].blocks);
  }
}

Extent TaskTiles::count(const Formula &formula, const Direct &schedule) {
  Extent tasks = 1;
  for (unsigned loop : llvm::seq(formula.parallelLoops))
    tasks *= countBlocks(formula, schedule, loop);
  return tasks;
}

/// The first blocks take the spare tiles.
Value TaskTiles::firstTile(const TiledLoop &loop, const Index &block) {
  Value even = code.emit(block * (loop.tiles() / loop.blocks.fixed()));
  int64_t spare = loop.tiles() % loop.blocks.fixed();
  if (spare == 0)
    return even;
  return code.builder.createOrFold<arith::AddIOp>(
      even, code.builder.createOrFold<arith::MinSIOp>(code.emit(block),
                                                      code.emit(spare)));
}

void TaskTiles::forEachTile(unsigned number, function_ref<void()> body) {
  TiledLoop &loop = loops[number];
  if (formula.isOpen(number))
    forEachOpenTile(number, body);
  for (const Run &run : loop.runs) {
    llvm::SaveAndRestore share(terms.share, terms.share *
                                                double(run.count * run.size) /
                                                double(formula.size(number)));
    if (loop.blocks == loop.tiles()) {
      Index tile = loop.block - run.firstTile;
      code.when(Bound{tile, run.count}, [&] {
        enterTile(number, run, code.emit(tile));
        body();
      });
      continue;
    }
    // The task's tiles of this run, counted from the run's first.
    auto edge = [&](const Index &block) {
      return code.builder.createOrFold<arith::SubIOp>(firstTile(loop, block),
                                                      code.emit(run.firstTile));
    };
    Value start = edge(loop.block);
    Value begin = start;
    Value end = edge(loop.block + 1);
    if (run.firstTile > 0)
      begin = code.builder.createOrFold<arith::MaxSIOp>(begin, code.emit(0));
    if (run.endTile() < loop.tiles())
      end =
          code.builder.createOrFold<arith::MinSIOp>(end, code.emit(run.count));
    int64_t most = llvm::divideCeilSigned(loop.tiles(), loop.blocks.fixed());
    auto visit = [&](Value tile, const Values &) {
      loop.slot =
          code.bind(arith::SubIOp::create(code.builder, tile, start), most);
      enterTile(number, run, tile);
      body();
      return Values();
    };
    code.loop(begin, end, {}, visit, std::min(most, run.count));
  }
  loop.coordinates = {Index()};
}

void TaskTiles::enterTile(unsigned loop, const Run &run, Value tile) {
  loops[loop].origin = code.bind(tile, run.count) * run.size + run.start;
  cover(loop, loops[loop].origin, run.size);
}

void TaskTiles::cover(unsigned loop, Index position, int64_t size) {
  loops[loop].coordinates.clear();
  for (int64_t width : schedule.pieces(loop, size)) {
    loops[loop].coordinates.push_back(position + lanes(width));
    position = position + width;
  }
}

/// Blocks differ by at most one tile, as those of a fixed loop do.
void TaskTiles::forEachOpenTile(unsigned number, function_ref<void()> body) {
  TiledLoop &loop = loops[number];
  int64_t size = schedule.tile[number];
  Extent tiles = formula.extents[number].ceilDiv(size);
  if (loop.blocks == tiles)
    return takeOpenTile(number, loop.block * size, body);
  auto edge = [&](const Index &block) {
    return code.emit(block * tiles.floorDiv(loop.blocks) +
                     block.clampedBelow(tiles.mod(loop.blocks) + 1));
  };
  Extent most = loop.blocks == 1 ? tiles : schedule.block[number];
  Value start = edge(loop.block);
  auto visit = [&](Value tile, const Values &) {
    loop.slot =
        code.bind(arith::SubIOp::create(code.builder, tile, start), most);
    takeOpenTile(number, code.bind(tile, tiles) * size, body);
    return Values();
  };
  code.loop(start, edge(loop.block + 1), {}, visit, most);
}

void TaskTiles::takeOpenTile(unsigned number, const Index &start,
                             function_ref<void()> body) {
  OpenTiling open(formula, schedule, number);
  const Extent &extent = formula.extents[number];
  loops[number].origin = start;
  SmallVector<Bound> tests{{start + (open.size - 1), extent}};
  for (const auto &[index, limit] : open.windows) {
    Index tile = start * *index.stride(number);
    auto [low, high] =
        index.substitute(number, Index::variable(number, open.size)).range();
    tests.append({{tile + low, limit}, {tile + high, limit}});
  }
  auto takeWhole = [&] {
    size_t before = terms.assumed.size();
    terms.assumed.append(open.windows);
    cover(number, start, open.size);
    body();
    terms.assumed.truncate(before);
  };
  if (open.edges.empty())
    return takeWhole();
  // No edge may run into the next tile, which can be another task's.
  auto take = [&](const OpenTiling::Edge &edge, const Index &offset) {
    cover(number, start + offset, edge.size);
    for (Index &at : loops[number].coordinates)
      if (edge.isClamped)
        at =
            (start + (at - start).clampedBelow(open.size)).clampedBelow(extent);
    body();
  };
  // The first form serves if element `last` of the tile exists.
  auto takeEither = [&](const Index &offset, const Index &last) {
    if (open.edges.size() == 1)
      return take(open.edges[0], offset);
    code.either(
        {{start + last, extent}, {last, open.size}},
        [&] { take(open.edges[0], offset); },
        [&] { take(open.edges[1], offset); });
  };
  int64_t least = open.edges.back().size;
  code.either(tests, takeWhole, [&] {
    if (number != schedule.vectorLoop)
      return takeEither(0, least);
    code.forEach(llvm::divideCeilSigned(open.size, least),
                 [&](const Index &vector) {
                   Index offset = vector * least;
                   code.when(Bound{start + offset, extent},
                             [&] { takeEither(offset, offset + (least - 1)); });
                 });
  });
}

/// The loop with the fewest varies fastest, so that the operands which must
/// stay in registers are few.
SmallVector<Point> TaskTiles::points() const {
  auto order = llvm::to_vector(llvm::seq(formula.parallelLoops));
  std::ranges::stable_sort(order, std::greater(), [&](unsigned loop) {
    return loops[loop].coordinates.size();
  });
  SmallVector<Point> all{Point(formula.loopCount())};
  for (unsigned loop : order)
    for (Point point : std::exchange(all, {}))
      for (const Index &coordinate : loops[loop].coordinates) {
        point[loop] = coordinate;
        all.push_back(point);
      }
  return all;
}

SmallVector<Point> TaskTiles::pointsOf(const Term &term) const {
  SmallVector<Point> distinct;
  for (Point point : points()) {
    for (unsigned loop : llvm::seq(formula.parallelLoops))
      if (!term.dependsOn(loop))
        point[loop] = 0;
    if (!llvm::is_contained(distinct, point))
      distinct.push_back(point);
  }
  return distinct;
}

} // namespace mlir::tw
