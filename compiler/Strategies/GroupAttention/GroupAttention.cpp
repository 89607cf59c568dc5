// Sorts an attention's loops into the axes of its two products, and lists and
// estimates their tiles.

#include "compiler/Strategies/GroupAttention/GroupAttention.h"

#include "compiler/Formula/Scalar.h"

namespace mlir::tw {
namespace {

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

} // namespace

Schedule makeGroupAttention() { return GroupAttention(); }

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

Shape AttentionTile::gridOf(const AttentionView &view) const {
  return {view.scores.batch.extent(),
          view.scores.rows.extent().ceilDiv(groupTile[0]),
          view.valueColumns.extent().ceilDiv(valueColumns())};
}

double AttentionTile::typicalGroups(const AttentionView &view) const {
  return std::max<int64_t>(productOf(gridOf(view)).typical(), 1);
}

AttentionArrays GroupAttention::arrays() const {
  GroupTilePlan sizes = plan();
  return {std::max(sizes.elements(sizes.rows), sizes.across * sizes.rows),
          sizes.elements(std::max(sizes.columns, groupTile[3])),
          sizes.columns * (sizes.rows + sizes.padding)};
}

int64_t GroupAttention::localBytes(const Formula &formula) const {
  auto [queries, keys, weights] = arrays();
  return (queries + keys + weights) *
         int64_t(storageBytes(findAttention(formula)->type));
}

Flaw GroupAttention::findFlaw(const Formula &formula) const {
  if (!viewAttention(formula))
    return "expected an attention";
  if (Flaw flaw = findTileFlaw(4))
    return flaw;
  int64_t columns = groupTile[3] / plan().across;
  if (columns == 0 || groupTile[2] > groupTile[1] ||
      itemTile[0] * columns * itemTile[2] > maxUnrolledVectors * vectorWidth)
    return "expected a few columns of values for each work-item, and no more "
           "steps than keys";
  return std::nullopt;
}

/// A direct attention keeps its arrays in a GPU's scratch memory.
Standing GroupAttention::standing(const Profile &profile) const {
  Standing usual = GroupTile::standing(profile);
  return usual == Standing::Ordinary ? Standing::Preferred : usual;
}

Schedules GroupAttention::candidates(const ScheduleSpace &space, size_t) const {
  Schedules all;
  std::optional<AttentionView> view = viewAttention(space.formula);
  if (!view)
    return all;
  GroupAttention tile;
  tile.vectorWidth = std::min<int64_t>(space.profile.vectorWidth, 4);
  for (int64_t steps : {8, 16})
    for (int64_t height : powersOfTwo(2, 4, view->scores.rows.size()))
      for (int64_t keys : {2, 4})
        for (int64_t columns :
             powersOfTwo(16, 128, view->valueColumns.size())) {
          tile.groupTile = {1, 1, steps, columns};
          tile.itemTile = {height, keys, 2};
          for (const Schedule &grouped : tile.groupings(space, view->scores)) {
            auto whole = static_cast<const GroupAttention &>(*grouped);
            whole.groupTile[3] = std::max(columns, whole.groupTile[1] / keys);
            if (space.contains(whole))
              all.emplace_back(whole);
          }
        }
  return all;
}

double GroupAttention::estimate(const Formula &formula,
                                const Profile &profile) const {
  AttentionView view = *viewAttention(formula);
  const MatrixView &scores = view.scores;
  GroupTilePlan sizes = plan();
  double columns = groupTile[3];
  double keyTiles = parts(scores.columns.size(), sizes.columns);
  GpuWork work(formula, profile, group, noLoop, false);
  work.groups = typicalGroups(view);
  if (scores.sum) {
    double tiles = keyTiles * parts(scores.steps.size(), sizes.steps);
    addCopying(work, scores.left, scores.rows, scores.steps, sizes.rows, tiles);
    addCopying(work, scores.right, scores.columns, scores.steps, sizes.columns,
               tiles);
    addMultiplying(work, sizes.columns, tiles);
  }
  double tiles = keyTiles * sizes.columns / sizes.steps;
  addCopying(work, view.attend->operands[1], view.valueColumns, scores.columns,
             columns, tiles);
  addMultiplying(work, columns, tiles);
  double rows = itemTile[0];
  work.slots +=
      keyTiles * rows *
      (itemTile[1] * 30 + sizes.across * (1 + work.sharedSlots()) + 20);
  work.registers += 3 * rows;
  return work.cycles(localBytes(formula));
}

} // namespace mlir::tw
