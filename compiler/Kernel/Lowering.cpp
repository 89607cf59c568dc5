// The parallel part of a kernel: from a work-item's number to its task, from
// the task to its register tiles, and from each tile to the output.

#include "compiler/Kernel/Lowering.h"

#include "compiler/Kernel/AttentionEmitter.h"
#include "compiler/Kernel/WinogradEmitter.h"
#include "compiler/Schedule/Tiling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {
namespace {

/// A parallel loop, and the share of it that the current task has.
struct TiledLoop {
  Runs runs;
  int64_t blocks = 1;
  /// The number of the task's block.
  Index block;
  /// The coordinates of the current register tile.
  Indices coordinates{Index()};

  int64_t tiles() const { return runs.back().endTile(); }
};

class TaskEmitter {
public:
  explicit TaskEmitter(TermEmitter &terms)
      : code(terms.code), terms(terms), formula(terms.formula),
        schedule(terms.schedule), nest(schedule.nested(llvm::to_vector(
                                      llvm::seq(formula.parallelLoops)))) {
    for (auto [loop, block] : llvm::enumerate(schedule.block)) {
      TiledLoop &tiled =
          loops.emplace_back(TiledLoop{tileLoop(formula, schedule, loop)});
      tiled.blocks = llvm::divideCeilSigned(tiled.tiles(), block);
      tasks *= tiled.blocks;
    }
  }

  int64_t taskCount() const { return tasks; }

  void emit(const Index &task) {
    Index rest = task;
    for (int64_t loop : llvm::reverse(schedule.taskOrder)) {
      Index block = rest.mod(loops[loop].blocks);
      loops[loop].block = code.bind(code.emit(block), loops[loop].blocks);
      rest = rest.floorDiv(loops[loop].blocks);
    }
    enter(0);
  }

private:
  /// The first tile of a block. The first blocks take the spare tiles.
  Value firstTile(const TiledLoop &loop, const Index &block) {
    Value even = code.emit(block * (loop.tiles() / loop.blocks));
    int64_t spare = loop.tiles() % loop.blocks;
    if (spare == 0)
      return even;
    return code.builder.createOrFold<arith::AddIOp>(
        even, code.builder.createOrFold<arith::MinSIOp>(code.emit(block),
                                                        code.emit(spare)));
  }

  /// Emits the task's loops from `depth` inwards.
  void enter(size_t depth) {
    const Term *attend = findAttention(formula);
    if (attend && !terms.isStaged(attend) &&
        llvm::none_of(ArrayRef(nest).drop_front(depth), [&](unsigned loop) {
          return attend->operands[0]->dependsOn(loop);
        })) {
      emitAttention(terms, *attend, rowsOf(*attend));
      enter(depth);
      return terms.withdrawStages();
    }
    terms.hoistReductions(formula.result, points(),
                          ArrayRef(nest).drop_front(depth));
    if (depth == nest.size())
      return storeTile();
    TiledLoop &loop = loops[nest[depth]];
    for (const Run &run : loop.runs) {
      if (loop.blocks == loop.tiles()) {
        Index tile = loop.block - run.firstTile;
        code.when(Bound{tile, run.count},
                  [&] { enterTile(depth, run, code.emit(tile)); });
        continue;
      }
      // The task's tiles of this run, counted from the run's first.
      auto edge = [&](const Index &block) {
        return code.builder.createOrFold<arith::SubIOp>(
            firstTile(loop, block), code.emit(run.firstTile));
      };
      Value begin = edge(loop.block);
      Value end = edge(loop.block + 1);
      if (run.firstTile > 0)
        begin = code.builder.createOrFold<arith::MaxSIOp>(begin, code.emit(0));
      if (run.endTile() < loop.tiles())
        end = code.builder.createOrFold<arith::MinSIOp>(end,
                                                        code.emit(run.count));
      code.loop(begin, end, {}, [&](Value tile, const Values &) {
        enterTile(depth, run, tile);
        return Values();
      });
    }
    loop.coordinates = {Index()};
  }

  void enterTile(size_t depth, const Run &run, Value tile) {
    unsigned loop = nest[depth];
    Index position = code.bind(tile, run.count) * run.size + run.start;
    loops[loop].coordinates.clear();
    for (int64_t width : schedule.pieces(loop, run.size)) {
      loops[loop].coordinates.push_back(position + lanes(width));
      position = position + width;
    }
    enter(depth + 1);
  }

  /// The points of the tile so far. The loop with the fewest varies fastest, so
  /// that the operands which must stay in registers are few.
  SmallVector<Point> points() const {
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

  /// The distinct points of the tile so far that an attention's scores vary
  /// over.
  SmallVector<Point> rowsOf(const Term &attend) const {
    SmallVector<Point> rows;
    for (Point point : points()) {
      for (unsigned loop : nest)
        if (!attend.operands[0]->dependsOn(loop))
          point[loop] = 0;
      if (!llvm::is_contained(rows, point))
        rows.push_back(point);
    }
    return rows;
  }

  void storeTile() {
    for (const Point &point : points())
      terms.storeResult(point);
  }

  CodeBuilder &code;
  TermEmitter &terms;
  const Formula &formula;
  const Schedule &schedule;
  SmallVector<unsigned> nest;
  SmallVector<TiledLoop, 4> loops;
  int64_t tasks = 1;
};

/// Gives `function` one work-item for each task, and `body` as its body.
void launchTasks(CodeBuilder &code, gpu::GPUFuncOp function, int64_t tasks,
                 int64_t group, function_ref<void(const Index &)> body) {
  int64_t groups = llvm::divideCeilSigned(tasks, group);
  function.setKnownGridSize(ArrayRef<int32_t>{int32_t(groups), 1, 1});
  function.setKnownBlockSize(ArrayRef<int32_t>{int32_t(group), 1, 1});
  Value number = gpu::GlobalIdOp::create(code.builder, gpu::Dimension::x);
  code.when(Bound{code.bind(number, groups * group), tasks},
            [&] { body(code.bind(number, tasks)); });
  gpu::ReturnOp::create(code.builder);
}

void eraseDeadCode(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.getNumResults() > 0 && isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        eraseDeadCode(inner);
  }
}

} // namespace

gpu::GPUModuleOp lowerKernel(OpBuilder &builder, StringRef name,
                             const Formula &formula, const Schedule &schedule) {
  PackedFormula packed = schedule.winograd != 0
                             ? packForWinograd(formula, schedule)
                             : packConstants(formula, schedule);
  SmallVector<Type> buffers;
  for (const FormulaInput &input : packed.formula.inputs)
    buffers.push_back(MemRefType::get(input.elements, input.elementType));
  buffers.push_back(
      MemRefType::get(ShapedType::getNumElements(formula.parallelExtents()),
                      formula.result->type));

  Location location = builder.getUnknownLoc();
  auto module =
      gpu::GPUModuleOp::create(builder, location, (name + "_code").str());
  auto inside = OpBuilder::atBlockEnd(module.getBody());
  auto function = gpu::GPUFuncOp::create(inside, location, name,
                                         builder.getFunctionType(buffers, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  for (auto [input, packing] : llvm::enumerate(packed.packings))
    if (packing)
      function.setArgAttr(input, packingAttrName, packing);

  CodeBuilder code(function);
  TermEmitter terms(code, packed, schedule);
  if (schedule.winograd != 0) {
    launchTasks(code, function, winogradTasks(formula, schedule),
                schedule.group,
                [&](const Index &task) { emitWinograd(terms, task); });
  } else {
    TaskEmitter tiled(terms);
    launchTasks(code, function, tiled.taskCount(), schedule.group,
                [&](const Index &task) { tiled.emit(task); });
  }
  eraseDeadCode(function.front());
  return module;
}

} // namespace mlir::tw
