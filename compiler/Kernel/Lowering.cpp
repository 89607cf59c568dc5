// The parallel part of a kernel: from a work-item's number to its task, from
// the task to its register tiles, and from each tile to the output.

#include "compiler/Kernel/Lowering.h"

#include "compiler/Kernel/AttentionEmitter.h"
#include "compiler/Kernel/ProductEmitter.h"
#include "compiler/Kernel/WinogradEmitter.h"

namespace mlir::tw {
namespace {

class TaskEmitter {
public:
  TaskEmitter(TermEmitter &terms, TaskTiles &tiles)
      : terms(terms), tiles(tiles), formula(terms.formula),
        nest(terms.schedule.nested(
            llvm::to_vector(llvm::seq(formula.parallelLoops)))) {}

  /// Emits the task's loops from `depth` inwards.
  void enter(size_t depth) {
    const Term *attend = findAttention(formula);
    if (attend && !terms.isStaged(attend) &&
        llvm::none_of(ArrayRef(nest).drop_front(depth), [&](unsigned loop) {
          return attend->operands[0]->dependsOn(loop);
        })) {
      emitAttention(terms, *attend, tiles.pointsOf(*attend->operands[0]));
      enter(depth);
      return terms.withdrawStages();
    }
    terms.hoistReductions(formula.result, tiles.points(),
                          ArrayRef(nest).drop_front(depth));
    if (depth == nest.size())
      return storeTile();
    tiles.forEachTile(nest[depth], [&] { enter(depth + 1); });
  }

private:
  void storeTile() {
    for (const Point &point : tiles.points())
      terms.storeResult(point);
  }

  TermEmitter &terms;
  TaskTiles &tiles;
  const Formula &formula;
  SmallVector<unsigned> nest;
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
    TaskTiles tiles(code, packed.formula, schedule);
    launchTasks(code, function, tiles.taskCount(), schedule.group,
                [&](const Index &task) {
                  tiles.begin(task);
                  if (schedule.slicesOrStages())
                    emitProduct(terms, tiles);
                  else
                    TaskEmitter(terms, tiles).enter(0);
                });
  }
  eraseDeadCode(function.front());
  return module;
}

} // namespace mlir::tw
