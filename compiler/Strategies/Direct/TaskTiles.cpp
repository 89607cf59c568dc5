// From a task's number to its block of each loop, and from there to tiles.

#include "compiler/Strategies/Direct/TaskTiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {

TaskTiles::TaskTiles(CodeBuilder &code, const Formula &formula,
                     const Direct &schedule, const Index &task)
    : schedule(schedule), code(code), formula(formula) {
  for (auto [loop, block] : llvm::enumerate(schedule.block)) {
    TiledLoop &tiled =
        loops.emplace_back(TiledLoop{tileLoop(formula, schedule, loop)});
    tiled.blocks = llvm::divideCeilSigned(tiled.tiles(), block);
  }
  Index rest = task;
  for (int64_t loop : llvm::reverse(schedule.taskOrder)) {
    Index block = rest.mod(loops[loop].blocks);
    loops[loop].block = code.bind(code.emit(block), loops[loop].blocks);
    rest = rest.floorDiv(loops[loop].blocks);
  }
}

int64_t TaskTiles::count(const Formula &formula, const Direct &schedule) {
  int64_t tasks = 1;
  for (auto [loop, block] : llvm::enumerate(schedule.block))
    tasks *= llvm::divideCeilSigned(
        tileLoop(formula, schedule, loop).back().endTile(), block);
  return tasks;
}

/// The first blocks take the spare tiles.
Value TaskTiles::firstTile(const TiledLoop &loop, const Index &block) {
  Value even = code.emit(block * (loop.tiles() / loop.blocks));
  int64_t spare = loop.tiles() % loop.blocks;
  if (spare == 0)
    return even;
  return code.builder.createOrFold<arith::AddIOp>(
      even, code.builder.createOrFold<arith::MinSIOp>(code.emit(block),
                                                      code.emit(spare)));
}

void TaskTiles::forEachTile(unsigned number, function_ref<void()> body) {
  TiledLoop &loop = loops[number];
  for (const Run &run : loop.runs) {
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
    int64_t most = llvm::divideCeilSigned(loop.tiles(), loop.blocks);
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
  Index position = code.bind(tile, run.count) * run.size + run.start;
  loops[loop].origin = position;
  loops[loop].coordinates.clear();
  for (int64_t width : schedule.pieces(loop, run.size)) {
    loops[loop].coordinates.push_back(position + lanes(width));
    position = position + width;
  }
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
