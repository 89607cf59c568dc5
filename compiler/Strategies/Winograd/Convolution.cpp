// Finds a convolution's loops by their strides.

#include "compiler/Strategies/Winograd/Convolution.h"

#include "compiler/Kernel/Packing.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace mlir::tw {
namespace {

/// Whether the image, and its bounds, depend only on the sum of the two loops.
bool slidesWith(const Convolution &found, unsigned loop, unsigned tap) {
  auto slides = [&](const Index &index) {
    return index.isLinear() && index.stride(loop) == index.stride(tap);
  };
  return found.image->dependsOn(tap) && !found.weights->dependsOn(loop) &&
         slides(found.image->index) &&
         llvm::all_of(found.sum->bounds,
                      [&](const Bound &bound) { return slides(bound.index); });
}

bool findFactors(const Formula &formula, Convolution &found) {
  auto owners = loopOwnersUnder(formula.result);
  if (owners.size() != 1 ||
      !termsUnder(formula.result, Term::Kind::Guard).empty())
    return false;
  const Term &sum = *(found.sum = owners.front());
  if (sum.kind != Term::Kind::Reduce || !isContraction(sum) ||
      !sum.type.isF32() || sum.loops.size() != 3 ||
      sum.operands[0]->kind != Term::Kind::Constant ||
      sum.operands[0]->constant != sum.constant)
    return false;
  for (const Term *factor : sum.operands[1]->operands) {
    // Narrow weights become f32 as they are transformed.
    if (const Term *weights = weightRead(formula, factor))
      factor = weights;
    if (factor->kind != Term::Kind::Read || !factor->lookups.empty() ||
        !factor->index.isLinear())
      return false;
    (formula.inputs[factor->input].isConstant ? found.weights : found.image) =
        factor;
  }
  return found.weights && found.image;
}

} // namespace

std::optional<Convolution> matchConvolution(const Formula &formula) {
  Convolution found;
  if (!findFactors(formula, found))
    return std::nullopt;
  found.taps = {found.sum->loops[0], found.sum->loops[1]};
  found.channel = found.sum->loops[2];
  auto others = llvm::to_vector(llvm::seq(formula.parallelLoops));
  for (auto [tap, loop] : llvm::zip_equal(found.taps, found.spatial)) {
    const auto *match = llvm::find_if(
        others, [&](unsigned other) { return slidesWith(found, other, tap); });
    if (match == others.end() || formula.extents[tap] != 3)
      return std::nullopt;
    loop = *match;
    others.erase(match);
  }
  auto features = llvm::filter_to_vector<4>(
      others, [&](unsigned loop) { return found.weights->dependsOn(loop); });
  if (features.size() != 1)
    return std::nullopt;
  found.feature = features.front();
  llvm::erase(others, found.feature);
  found.batch = others;
  bool isBounded = llvm::any_of(found.sum->bounds, [&](const Bound &bound) {
    return bound.index.uses(found.channel) || bound.index.uses(found.feature);
  });
  if (isBounded || found.image->dependsOn(found.feature) ||
      found.image->index.stride(found.channel) != 1 ||
      !llvm::is_contained(packableReads(formula, found.feature), found.weights))
    return std::nullopt;
  return found;
}

WinogradPlan::WinogradPlan(const Formula &formula, int64_t side,
                           int64_t columns)
    : conv(*matchConvolution(formula)), side(side), span(side + 2),
      channels(formula.size(conv.channel)),
      features(formula.size(conv.feature)), columns(columns) {
  for (unsigned loop : conv.batch)
    grid.push_back(formula.extents[loop]);
  for (unsigned loop : conv.spatial)
    grid.push_back(formula.extents[loop].ceilDiv(side));
  patches = productOf(grid);
}

Flaw findWinogradFlaw(const Formula &formula, int64_t side) {
  if (side != 2 && side != 4)
    return "expected a side of 2 or 4 for Winograd's patches";
  if (!matchConvolution(formula))
    return "expected a 3x3 convolution of stride one for Winograd";
  return std::nullopt;
}

} // namespace mlir::tw
