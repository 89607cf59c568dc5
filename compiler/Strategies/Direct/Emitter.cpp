// From a task to its register tiles, and from each tile to the output.

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Launches.h"
#include "compiler/Strategies/Direct/AttentionEmitter.h"
#include "compiler/Strategies/Direct/ProductEmitter.h"

#include <bit>

namespace mlir::tw {
namespace {

/// How far a stream is fetched ahead.
constexpr int64_t streamedLines = 64;

class TaskEmitter {
public:
  TaskEmitter(TermEmitter &terms, TaskTiles &tiles)
      : terms(terms), tiles(tiles), formula(terms.formula),
        nest(terms.nest.nested(
            llvm::to_vector(llvm::seq(formula.parallelLoops)))) {}

  /// Emits the task's loops from `depth` inwards.
  void enter(size_t depth) {
    const Term *attend = findAttention(formula);
    if (attend && !terms.isStaged(attend) &&
        llvm::none_of(ArrayRef(nest).drop_front(depth), [&](unsigned loop) {
          return attend->operands[0]->dependsOn(loop);
        })) {
      emitAttention(terms, tiles.schedule, *attend,
                    tiles.pointsOf(*attend->operands[0]));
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

/// The register tiles that share a panel of weights each fetch their part of
/// the next panel, so that memory is kept busy evenly.
Prefetch planPrefetch(const Formula &formula, const Direct &schedule,
                      const Term &read) {
  int64_t size = schedule.tile[schedule.vectorLoop];
  int64_t panel = size;
  Extent rows = 1;
  Extent sharers = 1;
  Index row;
  Indices start = formula.loops();
  start[schedule.vectorLoop] = start[schedule.vectorLoop].floorDiv(size) * size;
  for (int64_t loop : schedule.order) {
    const Extent &extent = formula.extents[loop];
    if (loop < formula.parallelLoops && !read.dependsOn(loop)) {
      row = row * extent + formula.loop(loop);
      rows *= extent;
      sharers *= extent.ceilDiv(schedule.tile[loop]);
    } else if (loop >= formula.parallelLoops && read.dependsOn(loop)) {
      panel *= extent.fixed();
      start[loop] = 0;
    }
  }
  // What no other tile shares is simply streamed.
  int64_t line = cacheLineBytes / int64_t(storageBytes(read.type));
  if (sharers.typical() <= 1 && schedule.slice == 0)
    return {read.input, read.index + streamedLines * line, double(size), line};
  // The next panel of a sliced sum is the same slice of the task's next tile,
  // or else the next slice.
  int64_t distance = panel;
  if (unsigned sliced = schedule.outermostStep();
      schedule.slice != 0 && read.dependsOn(sliced)) {
    start[sliced] =
        formula.loop(sliced).floorDiv(schedule.slice) * schedule.slice;
    panel = panel / formula.size(sliced) * schedule.slice;
    if (schedule.block[schedule.vectorLoop] == 1)
      distance = panel;
  }
  // A power of two divides cheaply.
  auto share = int64_t(
      std::bit_floor(uint64_t(std::max<int64_t>(sharers.typical(), 1))));
  Index first = read.index.substitute(start);
  Index progress =
      read.index - first - formula.loop(schedule.vectorLoop).mod(size);
  double fastest = double(size) / share;
  // A run with fewer rows than is typical must still fetch the whole panel.
  if (constexpr int64_t parts = 32;
      !sharers.isFixed() && panel <= maxTensorElements / parts) {
    progress = progress * Extent(parts).ceilDiv(sharers);
    share = parts;
    fastest = std::max(fastest, size / 4.0);
  }
  return {read.input,
          first + distance + row * Extent(panel).ceilDiv(rows) +
              progress.floorDiv(share),
          fastest, line};
}

} // namespace

PackedFormula Direct::pack(const Formula &formula) const {
  if (!packs)
    return packConstants(formula, *this, 0);
  // A panel holds what one work-group reads side by side.
  bool isShared = taskOrder.back() == vectorLoop && block[vectorLoop] == 1;
  int64_t width = std::min(tile[vectorLoop] * (isShared ? group : 1),
                           formula.size(vectorLoop));
  PackedFormula packed =
      widens ? packConstants(withWideWeights(formula, vectorLoop), *this, width)
             : packConstants(formula, *this, width);
  // A mix of one tap changes nothing but the type.
  for (auto [packing, stored, read] :
       llvm::zip_equal(packed.packings, formula.inputs, packed.formula.inputs))
    if (MLIRContext *context = read.elementType.getContext();
        read.elementType != stored.elementType)
      packing = PackingAttr::get(context, packing.getOrigin(),
                                 packing.getExtents(), packing.getStrides(),
                                 DenseI64ArrayAttr::get(context, 0),
                                 DenseF32ArrayAttr::get(context, 1));
  for (const Term *read : termsUnder(packed.formula.result, Term::Kind::Read))
    if (prefetch && width == tile[vectorLoop] && packed.packings[read->input])
      packed.prefetches.push_back(planPrefetch(formula, *this, *read));
  return packed;
}

void Direct::emit(Launches &launches) const {
  launches.addTasks(launches.output(),
                    TaskTiles::count(launches.formula, *this),
                    [&](TermEmitter &terms, const Index &task) {
                      TaskTiles tiles(terms, *this, task);
                      if (slicesOrStages())
                        emitProduct(terms, tiles);
                      else
                        TaskEmitter(terms, tiles).enter(0);
                    });
}

} // namespace mlir::tw
