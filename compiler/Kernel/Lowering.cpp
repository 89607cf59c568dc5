// Hands a schedule to its strategy. The plainest is here: from a task to its
// register tiles, and from each tile to the output.

#include "compiler/Kernel/Lowering.h"

#include "compiler/Kernel/AttentionEmitter.h"
#include "compiler/Kernel/Group/Emitters.h"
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

void emitTasks(Launches &launches, const Formula &formula,
               const Schedule &schedule) {
  launches.addTasks(launches.output(), TaskTiles::count(formula, schedule),
                    schedule.group, [&](TermEmitter &terms, const Index &task) {
                      TaskTiles tiles(terms.code, terms.formula, schedule,
                                      task);
                      if (schedule.slicesOrStages())
                        emitProduct(terms, tiles);
                      else
                        TaskEmitter(terms, tiles).enter(0);
                    });
}

} // namespace

gpu::GPUModuleOp lowerKernel(OpBuilder &builder, StringRef name,
                             const Formula &formula, const Schedule &schedule) {
  PackedFormula packed = schedule.winograd != 0
                             ? packForWinograd(formula, schedule)
                             : packConstants(formula, schedule);
  Launches launches(builder, name, packed, schedule);
  if (schedule.isTeamwork())
    emitTeams(launches);
  else if (schedule.groupTile.empty() && schedule.winograd == 0)
    emitTasks(launches, packed.formula, schedule);
  else if (schedule.groupTile.empty())
    emitWinograd(launches);
  else if (schedule.winograd != 0)
    emitGroupWinograd(launches);
  else if (findAttention(formula))
    emitGroupAttention(launches);
  else
    emitGroupProduct(launches);
  return launches.finish();
}

} // namespace mlir::tw
