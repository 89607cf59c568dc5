// What one work-item of a GPU does for its task.

#include "compiler/Schedule/GpuCost.h"
#include "compiler/Strategies/Direct/Direct.h"

namespace mlir::tw {

double Direct::gpuCycles(const Formula &formula, const Profile &profile) const {
  GpuWork work(formula, profile, group, vectorLoop, packs);
  double tasks = 1;
  int64_t neighbours = noLoop;
  auto spans = llvm::to_vector_of<double>(formula.sizes());
  for (int64_t loop : taskOrder) {
    spans[loop] = std::min<double>(spans[loop], tile[loop] * block[loop]);
    tasks *= parts(formula.size(loop), spans[loop]);
    if (spans[loop] < formula.size(loop))
      neighbours = loop;
  }
  double apart = neighbours == noLoop ? 0 : spans[neighbours];
  auto points = [&](ArrayRef<unsigned> loops, const auto &sizes) {
    double count = 1;
    for (unsigned loop : loops)
      count *= sizes[loop];
    return count;
  };
  auto widthOf = [&](const Term *term) {
    return term->dependsOn(vectorLoop)
               ? double(pieces(vectorLoop, tile[vectorLoop])[0])
               : 1;
  };

  for (const Term *term : termsUnder(formula.result)) {
    double count = points(term->freeLoops, spans) * points(term->loops, spans);
    int64_t lanes = vectorLoop;
    double width = widthOf(term);
    for (const Term *reduce : termsUnder(formula.result, Term::Kind::Reduce))
      if (vectorisesWithin(formula, *reduce) &&
          term->dependsOn(reduce->loops.back()))
        std::tie(lanes, width) = std::pair(reduce->loops.back(), vectorWidth);
    work.addTerm(term, count / width, lanes, width, neighbours, apart);
    if (term->kind == Term::Kind::Read && !term->freeLoops.empty() &&
        term->freeLoops.back() >= formula.parallelLoops)
      work.registers += points(term->freeLoops, tile) * width / widthOf(term);
    if (term->loops.empty())
      continue;
    double trips = points(term->loops, spans) / points(term->loops, tile) *
                   points(term->freeLoops, spans) /
                   points(term->freeLoops, tile);
    work.roundTrips +=
        trips / (vectorisesWithin(formula, *term) ? vectorWidth : 1);
    work.slots += 4 * trips;
    // Padding is tested for each row, and for each lane that it differs in.
    for (const Bound &bound : term->bounds)
      work.slots +=
          GpuWork::addressSlots * count / (bound.index.uses(lanes) ? 1 : width);
    work.registers += points(term->freeLoops, tile);
    // Private arrays lie in scratch memory.
    if (term->kind == Term::Kind::Attend)
      work.slots += count * GpuWork::lineSlots;
  }
  auto parallel = llvm::to_vector(llvm::seq(formula.parallelLoops));
  double width =
      vectorLoop + 1 == formula.parallelLoops ? widthOf(formula.result) : 1;
  work.addAccesses(formula.result->type, points(parallel, spans) / width, width,
                   neighbours == noLoop
                       ? 0
                       : apart *
                             formula.outputIndex().typicalStride(neighbours));
  work.groups = parts(tasks, work.group);
  work.slots += 16;
  return work.cycles();
}

} // namespace mlir::tw
