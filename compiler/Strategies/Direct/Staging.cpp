// Lays out the copies of a product's factors.

#include "compiler/Strategies/Direct/Staging.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Kernel/Packing.h"
#include "compiler/Strategies/Direct/Tiling.h"

namespace mlir::tw {
namespace {

/// Rows are this much further apart than they need be, so that they fall in
/// different cache sets.
constexpr int64_t rowGap = 16;
/// The most elements of one query that are copied to private memory.
constexpr int64_t maxStagedDepth = 512;

} // namespace

StagePlan::StagePlan(const Formula &formula, const Direct &schedule,
                     const Product &product, const Term *factor)
    : factor(factor) {
  auto nest =
      schedule.nested(llvm::to_vector(llvm::seq(formula.parallelLoops)));
  auto tilesAlong = [&](unsigned loop) {
    if (formula.isOpen(loop))
      return schedule.block[loop];
    int64_t all = tileLoop(formula, schedule, loop).back().endTile();
    return llvm::divideCeilSigned(
        all, llvm::divideCeilSigned(all, schedule.block[loop]));
  };
  // The copy is made just outside the first loop that uses it again.
  while (depth < nest.size() &&
         (factor->dependsOn(nest[depth]) || tilesAlong(nest[depth]) == 1))
    ++depth;
  int64_t tileElements = 1;
  for (auto [level, loop] : llvm::enumerate(nest)) {
    if (!factor->dependsOn(loop))
      continue;
    parallel.push_back(loop);
    tileElements *= schedule.tile[loop];
    if (level >= depth) {
      spanned.push_back(loop);
      tiles.push_back(tilesAlong(loop));
    }
  }
  std::ranges::stable_partition(
      parallel, [&](unsigned loop) { return loop != schedule.vectorLoop; });

  steps = schedule.nested(product.sum->loops);
  for (unsigned loop : steps)
    stepExtents.push_back(formula.size(loop));
  if (schedule.slice != 0)
    stepExtents.front() = schedule.slice;
  int64_t stepCount = ShapedType::getNumElements(stepExtents);
  if (factor == product.vectors) {
    stepStride = tileElements;
    panelElements = stepCount * tileElements;
  } else {
    elementStride = int64_t(llvm::alignTo(stepCount, rowGap)) + rowGap;
    panelElements = elementStride * tileElements;
  }
}

SmallVector<StagePlan, 2> planStages(const Formula &formula,
                                     const Direct &schedule) {
  SmallVector<StagePlan, 2> plans;
  if (!schedule.stageVectors && !schedule.stageRows)
    return plans;
  Product product = *matchProduct(formula, schedule.vectorLoop);
  if (schedule.stageVectors)
    plans.emplace_back(formula, schedule, product, product.vectors);
  if (schedule.stageRows)
    plans.emplace_back(formula, schedule, product, product.rows);
  return plans;
}

SmallVector<const Term *> stagedReads(const Formula &formula,
                                      const Direct &schedule,
                                      const Term &attend) {
  SmallVector<const Term *> reads;
  auto reductions = termsUnder(attend.operands[0], Term::Kind::Reduce);
  if (reductions.size() != 1 || !reductions[0]->bounds.empty() ||
      reductions[0]->loops.empty() || !isContraction(*reductions[0]) ||
      !formula.points(reductions[0]->loops).isFixed() ||
      formula.pointCount(reductions[0]->loops) > maxStagedDepth)
    return reads;
  for (const Term *factor : reductions[0]->operands[1]->operands)
    if (factor->kind == Term::Kind::Read &&
        !formula.inputs[factor->input].isConstant &&
        factor->dependsOn(schedule.vectorLoop) &&
        llvm::none_of(attend.loops,
                      [&](unsigned key) { return factor->dependsOn(key); }))
      reads.push_back(factor);
  return reads;
}

Flaw findStagingFlaw(const Formula &formula, const Direct &schedule) {
  if (!schedule.slicesOrStages())
    return std::nullopt;
  std::optional<Product> product = matchProduct(formula, schedule.vectorLoop);
  if (!product || !formula.points(product->sum->loops).isFixed())
    return "expected a sum of products, of a fixed length, to slice or stage";
  const Term &sum = *product->sum;
  if (schedule.slice >= formula.size(schedule.outermostStep()))
    return "expected a slice shorter than the outermost reduction loop";
  if (schedule.slice != 0 && formula.result->type != sum.type)
    return "expected an output that can hold the sums between slices";
  int64_t bytes = 0;
  for (const StagePlan &plan : planStages(formula, schedule)) {
    if (!sum.bounds.empty() || !llvm::all_of(sum.loops, [&](unsigned loop) {
          return plan.factor->dependsOn(loop);
        }))
      return "expected a staged factor to have a value at every step";
    if (schedule.packs &&
        llvm::any_of(packableReads(formula, schedule.vectorLoop),
                     [&](const Term *read) { return read == plan.factor; }))
      return "expected a factor to be packed or staged, not both";
    bytes += plan.elements() * storageBytes(plan.factor->type);
  }
  if (bytes > maxPrivateBytes)
    return "expected a task's staged factors to fit in private memory";
  return std::nullopt;
}

} // namespace mlir::tw
