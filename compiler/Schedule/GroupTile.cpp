// Sorts a formula's loops into the axes of a matrix product, and checks that a
// schedule's tiles fit each other.

#include "compiler/Schedule/GroupTile.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Schedule/Winograd.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {
namespace {

/// A longer sum must be split, as its rounding error would grow too large.
constexpr int64_t maxSerialSteps = 16384;
/// More would only make the driver's compiler slow.
constexpr int64_t maxUnrolledVectors = 512;
constexpr int64_t maxCopiedVectors = 32;
constexpr int64_t maxMatrices = 16;
constexpr int64_t maxTransposedSteps = 16;
/// The f32 sums that may wait in local memory on their way out of matrices.
constexpr int64_t maxLeavingSums = 4096;

/// Fills in the sum of `view`, if the scores are one product of rows and keys.
void findScoreProduct(const Formula &formula, const Term *score,
                      MatrixView &view) {
  auto owners = loopOwnersUnder(score);
  if (owners.size() != 1 || !isContraction(*owners[0]) ||
      !owners[0]->bounds.empty() || owners[0]->loops.empty() ||
      owners[0]->type != score->type)
    return;
  ArrayRef<const Term *> factors = owners[0]->operands[1]->operands;
  for (unsigned side : {0, 1})
    if (!view.columns.moves(factors[side]) &&
        !view.rows.moves(factors[1 - side])) {
      view.sum = owners[0];
      view.left = factors[side];
      view.right = factors[1 - side];
      view.steps = Axis(formula, view.sum->loops);
      return;
    }
}

std::optional<std::string> findShapeFlaw(const Schedule &schedule,
                                         size_t rank) {
  ArrayRef<int64_t> outer = schedule.groupTile;
  ArrayRef<int64_t> inner = schedule.itemTile;
  if (outer.size() != rank || inner.size() != 3 ||
      !llvm::all_of(outer, [](int64_t size) { return size <= maxTileSize; }))
    return "expected a group's tile and an item's tile of rows, columns and "
           "steps";
  for (auto [whole, part] : llvm::zip(outer, inner))
    if (part > whole)
      return "expected an item's tile to lie within its group's";
  GroupTilePlan plan(schedule);
  int64_t width = std::min(schedule.vectorWidth, plan.steps);
  if ((plan.rows + plan.columns) * plan.steps >
      maxCopiedVectors * width * schedule.group)
    return "expected enough work-items to copy a group's tile";
  if (inner[2] * plan.team > plan.steps)
    return "expected an item's steps for each member of a team";
  if (plan.usesMatrixUnit)
    return std::nullopt;
  if (plan.members() != schedule.group)
    return "expected a team for each item's tile in the group's";
  if (ShapedType::getNumElements(inner) >
      maxUnrolledVectors * schedule.vectorWidth)
    return "expected fewer products after unrolling";
  return std::nullopt;
}

std::optional<std::string> findMatrixFlaw(const MatrixView &view,
                                          const Schedule &schedule) {
  if (!halfUnder(view.left) || !halfUnder(view.right) ||
      !view.sum->type.isF32())
    return "expected a product of f16 for a matrix unit";
  ArrayRef<int64_t> unit = schedule.matrix;
  ArrayRef<int64_t> tile = schedule.itemTile;
  if (unit.size() != 3 || tile[0] < unit[0] || tile[1] < unit[1] ||
      tile[2] != unit[2] ||
      tile[0] * tile[1] > maxMatrices * unit[0] * unit[1] ||
      (schedule.vectorWidth != 4 && schedule.vectorWidth != 8) ||
      llvm::min_element(unit)[0] < 8)
    return "expected a subgroup's tile to hold a few whole matrices";
  GroupTilePlan plan(schedule);
  if (!llvm::isPowerOf2_64(schedule.group) || schedule.group < plan.members())
    return "expected a team for each subgroup's tile in the group's";
  return std::nullopt;
}

std::optional<std::string> findAttentionFlaw(const Formula &formula,
                                             const Schedule &schedule) {
  if (!viewAttention(formula) || schedule.split > 1 || schedule.winograd != 0 ||
      !schedule.matrix.empty() || schedule.doubleBuffer || schedule.pack ||
      schedule.team > 1)
    return "expected an attention with no split, team, packing, matrix unit or "
           "second buffer";
  if (std::optional<std::string> flaw = findShapeFlaw(schedule, 4))
    return flaw;
  GroupTilePlan plan(schedule);
  int64_t columns = schedule.groupTile[3] / plan.across;
  if (columns == 0 || plan.steps > plan.columns ||
      schedule.itemTile[0] * columns * schedule.itemTile[2] >
          maxUnrolledVectors * schedule.vectorWidth)
    return "expected a few columns of values for each work-item, and no more "
           "steps than keys";
  return std::nullopt;
}

} // namespace

std::optional<MatrixView> viewProduct(const Formula &formula,
                                      const Schedule &schedule) {
  std::optional<Product> product = matchProduct(formula, schedule.vectorLoop);
  if (!product)
    return std::nullopt;
  MatrixView view{product->sum, product->rows, product->vectors};
  for (unsigned loop : llvm::seq(formula.parallelLoops))
    if (loop != schedule.vectorLoop)
      (!view.right->dependsOn(loop) ? view.rows
       : view.left->dependsOn(loop) ? view.batch
                                    : view.columns)
          .add(formula, loop);
  view.columns.add(formula, schedule.vectorLoop);
  view.steps = Axis(formula, schedule.nested(view.sum->loops));
  // Padding becomes zeros in the tile of one factor.
  for (const Bound &bound : view.sum->bounds)
    if (view.rows.moves(bound.index) && view.columns.moves(bound.index))
      return std::nullopt;
  return view;
}

std::optional<AttentionView> viewAttention(const Formula &formula) {
  const Term *attend = findAttention(formula);
  if (!attend || attend->freeLoops.size() != formula.parallelLoops ||
      guardsLoops(formula.result))
    return std::nullopt;
  for (const Term *reduce : termsUnder(formula.result, Term::Kind::Reduce))
    if (llvm::is_contained(termsUnder(reduce), attend))
      return std::nullopt;
  AttentionView view{attend};
  const Term *score = attend->operands[0];
  for (unsigned loop : llvm::seq(formula.parallelLoops))
    (!score->dependsOn(loop)                ? view.valueColumns
     : attend->operands[1]->dependsOn(loop) ? view.scores.batch
                                            : view.scores.rows)
        .add(formula, loop);
  view.scores.columns = Axis(formula, attend->loops);
  findScoreProduct(formula, score, view.scores);
  return view;
}

bool liesAlongSteps(const Formula &formula, const Term *factor, const Axis &own,
                    const Axis &steps) {
  auto reads = termsUnder(factor, Term::Kind::Read);
  if (own.loops.empty() || steps.loops.empty() || reads.empty())
    return own.loops.empty();
  const Term *largest = std::ranges::max(reads, {}, [&](const Term *read) {
    return formula.pointCount(read->freeLoops);
  });
  // A step that moves nothing counts as the longest.
  auto distance = [&](const Axis &axis) {
    return uint64_t(firstStep(formula, largest, axis.loops.back()) - 1);
  };
  return distance(steps) < distance(own);
}

const Term *halfUnder(const Term *factor) {
  bool widens = isa_and_present<arith::ExtFOp>(factor->op) &&
                factor->operands[0]->type.isF16();
  return widens ? factor->operands[0] : nullptr;
}

GroupTilePlan::GroupTilePlan(const Schedule &schedule)
    : rows(schedule.groupTile[0]), columns(schedule.groupTile[1]),
      steps(schedule.groupTile[2]), down(rows / schedule.itemTile[0]),
      across(columns / schedule.itemTile[1]), team(schedule.team),
      // A matrix unit wants its lines a multiple of 16 bytes apart.
      padding(schedule.matrix.empty() ? schedule.vectorWidth : 8),
      copies(schedule.doubleBuffer ? 2 : 1),
      usesMatrixUnit(!schedule.matrix.empty()),
      keepsLines(usesMatrixUnit ||
                 (steps > maxTransposedSteps &&
                  schedule.groupTile.size() == 3 && schedule.vectorWidth == 4 &&
                  schedule.itemTile[2] >= 4)) {
  if (schedule.matrix.size() != 3)
    return;
  int64_t sums = schedule.matrix[0] * schedule.matrix[1];
  matricesAtOnce =
      std::max<int64_t>(std::min(maxLeavingSums / members(),
                                 schedule.itemTile[0] * schedule.itemTile[1]) /
                            sums,
                        1);
}

AttentionArrays::AttentionArrays(const Schedule &schedule) {
  GroupTilePlan plan(schedule);
  queries = std::max(plan.elements(plan.rows), plan.across * plan.rows);
  keys = plan.elements(std::max(plan.columns, schedule.groupTile[3]));
  weights = plan.columns * (plan.rows + plan.padding);
}

int64_t groupTileBytes(const Formula &formula, const Schedule &schedule) {
  if (const Term *attend = findAttention(formula)) {
    AttentionArrays arrays(schedule);
    return (arrays.queries + arrays.keys + arrays.weights) *
           int64_t(storageBytes(attend->type));
  }
  GroupTilePlan plan(schedule);
  auto bytes =
      int64_t(storageBytes(loopOwnersUnder(formula.result).front()->type));
  if (!plan.usesMatrixUnit)
    return plan.allElements() * bytes;
  return plan.allElements() * 2 + plan.members() * plan.matricesAtOnce *
                                      schedule.matrix[0] * schedule.matrix[1] *
                                      bytes;
}

std::optional<std::string> findGroupTileFlaw(const Formula &formula,
                                             const Schedule &schedule) {
  if (findAttention(formula))
    return findAttentionFlaw(formula, schedule);
  std::optional<MatrixView> view = viewProduct(formula, schedule);
  if (!view)
    return "expected a sum of products for a group's tile";
  if (std::optional<std::string> flaw = findShapeFlaw(schedule, 3))
    return flaw;
  if (view->steps.size() > maxSerialSteps * schedule.split ||
      (schedule.split - 1) * schedule.groupTile[2] >= view->steps.size())
    return "expected a split into parts that are neither empty nor too long";
  if (schedule.winograd != 0 &&
      (schedule.split > 1 || !schedule.matrix.empty()))
    return "expected no split or matrix unit for Winograd";
  if (schedule.winograd != 0)
    return findWinogradFlaw(formula, schedule);
  return schedule.matrix.empty() ? std::nullopt
                                 : findMatrixFlaw(*view, schedule);
}

} // namespace mlir::tw
