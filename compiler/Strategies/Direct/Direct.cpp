// The knobs, and what makes their setting legal.

#include "compiler/Strategies/Direct/Direct.h"

#include "compiler/Kernel/Packing.h"
#include "compiler/Strategies/Direct/Staging.h"
#include "compiler/Strategies/Direct/Tiling.h"

#include <fmt/format.h>

namespace mlir::tw {
namespace {

/// More would only make the driver's compiler slow.
constexpr double maxUnrolledTerms = 30000;

/// Roughly how many scalar or vector operations the lowered kernel holds.
double emittedTerms(const Formula &formula, const Direct &schedule) {
  double terms = termsUnder(formula.result).size();
  for (const Term *reduce : loopOwnersUnder(formula.result)) {
    double steps = termsUnder(reduce->operands[1]).size();
    for (unsigned loop : reduce->loops)
      steps *= schedule.tile[loop];
    terms += steps;
  }
  return emittedPoints(formula, schedule) * terms;
}

bool isOrderOf(Sizes order, size_t loops) {
  llvm::sort(order);
  return llvm::equal(order, llvm::seq<int64_t>(loops));
}

} // namespace

Schedule makeDirect() { return Direct(); }

Direct::Direct(const Formula &formula)
    : Nest(plain(formula)), block(formula.parallelLoops, 1),
      taskOrder(llvm::to_vector(llvm::seq<int64_t>(formula.parallelLoops))) {}

// The effects are those that fit recorded trials of products and convolutions
// on a CPU. A knob with none counts through Geometry.cpp.
Knobs Direct::knobs() {
  return {
      Knob{"vector_loop", &vectorLoop, Knob::VectorLoop},
      Knob{"vector_width", &vectorWidth, Knob::PowerOfTwo}
          .within(1, 16)
          .weighing(0),
      Knob{"tile", &tile, Knob::Size}.within(1, maxTileSize).weighing(0),
      Knob{"block", &block, Knob::Size}.weighing(0).outer(),
      Knob{"order", &order, Knob::Label}.weighing(0).outer(),
      Knob{"task_order", &taskOrder, Knob::Label}.weighing(0).outer(),
      Knob{"group", &group, Knob::Size}.outer().onlyForCpu(false),
      Knob{"pack", &packs}.weighing(0.03),
      Knob{"widen", &widens}.onlyForCpu(),
      Knob{"peel", &peel}.weighing(0.03),
      Knob{"prefetch", &prefetch}.weighing(0.008).outer(),
      Knob{"slice", &slice, Knob::Size}.within(0, INT32_MAX).weighing(0.015),
      Knob{"stage_vectors", &stageVectors}.weighing(0.025).onlyForCpu(),
      Knob{"stage_rows", &stageRows}.weighing(0.025).onlyForCpu(),
  };
}

Flaw Direct::findFlaw(const Formula &formula) const {
  if (formula.scatters())
    return "expected no scatter";
  if (tile.size() != formula.loopCount() ||
      block.size() != formula.parallelLoops)
    return fmt::format("expected {} tile and {} block sizes, found {} and {}",
                       formula.loopCount(), formula.parallelLoops, tile.size(),
                       block.size());
  if (!isOrderOf(order, tile.size()) || !isOrderOf(taskOrder, block.size()))
    return "expected the order to name each loop once, and the task order each "
           "parallel loop";
  for (auto [loop, size, extent] : llvm::enumerate(tile, formula.sizes()))
    if (size > std::min(extent, maxTileSize))
      return fmt::format("expected a tile of at most {} for loop {}, found {}",
                         std::min(extent, maxTileSize), loop, size);
  if (Flaw flaw = findVectorFlaw(formula, vectorLoop, packs))
    return flaw;
  if (widens && (!packs || stageVectors ||
                 packableWidenings(formula, vectorLoop).empty()))
    return "expected packed weights in f16 or bf16 to widen";
  if (Flaw flaw = findStagingFlaw(formula, *this))
    return flaw;
  if (const Term *attend = findAttention(formula))
    for (auto [outer, inner] :
         llvm::zip(nested(attend->freeLoops),
                   llvm::drop_begin(nested(attend->freeLoops))))
      if (!attend->operands[0]->dependsOn(outer) &&
          attend->operands[0]->dependsOn(inner))
        return "expected an attention's columns to nest inside its rows";
  if (prefetch && !packs && slice == 0)
    return "expected packed operands, or the sums of slices, to prefetch";
  if (double terms = emittedTerms(formula, *this); terms > maxUnrolledTerms)
    return fmt::format(
        "expected at most {} operations after unrolling, found {}",
        maxUnrolledTerms, terms);
  return std::nullopt;
}

bool Direct::fits(const Formula &formula, const Profile &profile) const {
  return (group == 1 || !profile.isHost()) &&
         (profile.hasLargeStacks() || (!stageVectors && !stageRows)) &&
         hasBoundedCode(formula, *this);
}

double Direct::estimate(const Formula &formula, const Profile &profile) const {
  auto cycles = profile.isCpu() ? &Direct::cpuCycles : &Direct::gpuCycles;
  return widens ? (this->*cycles)(withWideWeights(formula, vectorLoop), profile)
                : (this->*cycles)(formula, profile);
}

int64_t Direct::outermostStep() const {
  const auto *found = llvm::find_if(
      order, [&](int64_t loop) { return loop >= std::ssize(block); });
  return found == order.end() ? noLoop : *found;
}

/// The same vectors, and rows within one doubling.
size_t Direct::shape() const {
  int64_t lanes = vectorLoop == noLoop ? 1 : tile[vectorLoop];
  int64_t rows =
      llvm::product_of(ArrayRef(tile).take_front(block.size())) / lanes;
  int64_t place = vectorLoop == noLoop ? 0 : std::ssize(block) - vectorLoop;
  return llvm::hash_combine(place, vectorWidth, lanes, llvm::Log2_64(rows));
}

} // namespace mlir::tw
