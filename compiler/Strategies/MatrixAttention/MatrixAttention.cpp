// The attentions that a matrix unit can take, their tiles, and what those cost.

#include "compiler/Strategies/MatrixAttention/MatrixAttention.h"

#include "compiler/Strategies/MatrixUnit/Matrices.h"

namespace mlir::tw {
namespace {

/// The fewest and the most of a row's scores, or of its columns, that fall to
/// one work-item.
constexpr int64_t leastShare = 4;
constexpr int64_t largestShare = 64;

/// The weights are rounded to f16, which only a result in f16 hides.
std::optional<AttentionView> viewHalves(const Formula &formula) {
  std::optional<AttentionView> view = viewAttention(formula);
  if (view && formula.result->type.isF16() && view->scores.sum &&
      halfUnder(view->scores.left) && halfUnder(view->scores.right) &&
      halfUnder(view->attend->operands[1]) &&
      view->scores.steps.extent().isFixed())
    return view;
  return std::nullopt;
}

} // namespace

Schedule makeMatrixAttention() { return MatrixAttention(); }

GroupTilePlan MatrixAttention::plan() const {
  return GroupTile::plan().withMatrixUnit();
}

MatrixAttentionArrays MatrixAttention::arrays(int64_t depth) const {
  GroupTilePlan sizes = plan();
  int64_t stride = std::max(sizes.steps, sizes.columns) + sizes.padding;
  int64_t queries =
      depth * sizes.rows + sizes.padding * std::max(depth, sizes.rows);
  return {std::max({queries, sizes.elements(depth),
                    sizes.rows * (sizes.steps + sizes.padding)}),
          sizes.elements(sizes.columns), sizes.rows * stride, stride};
}

int64_t MatrixAttention::localBytes(const Formula &formula) const {
  MatrixAttentionArrays sizes =
      arrays(viewAttention(formula)->scores.steps.size());
  return 2 * (sizes.keys + sizes.values) + 4 * (sizes.sums + group);
}

Flaw MatrixAttention::findFlaw(const Formula &formula) const {
  std::optional<AttentionView> view = viewHalves(formula);
  if (!view)
    return "expected an attention of f16 for a matrix unit";
  if (Flaw flaw = findTileFlaw(3))
    return flaw;
  GroupTilePlan sizes = plan();
  int64_t depth = view->scores.steps.size();
  int64_t keys = sizes.steps / sizes.across;
  if (!holdsMatrices(std::max({itemTile[1], keys, depth})) ||
      itemTile[2] != matrix[2] || keys == 0 || keys % matrix[1] != 0 ||
      depth % matrix[2] != 0)
    return "expected a subgroup's tiles to hold a few whole matrices";
  if (!llvm::isPowerOf2_64(group) || group < sizes.members() ||
      group < sizes.rows ||
      std::min(sizes.steps, sizes.columns) < leastShare * itemsInRow() ||
      std::max(sizes.steps, sizes.columns) > largestShare * itemsInRow())
    return "expected a few scores and columns of one row for each work-item";
  return std::nullopt;
}

Schedules MatrixAttention::candidates(const ScheduleSpace &space,
                                      size_t) const {
  Schedules all;
  std::optional<AttentionView> view = viewHalves(space.formula);
  auto units = space.profile.matrixShapes();
  if (!view || units.empty())
    return all;
  const Sizes &unit = units.front();
  auto upTo = [](int64_t least, int64_t most, const Axis &axis) {
    return powersOfTwo(least, most, std::max(axis.size(), least));
  };
  int64_t columns = upTo(unit[1], 128, view->valueColumns).back();
  for (int64_t rows : upTo(unit[0], 128, view->scores.rows))
    for (int64_t keys :
         upTo(std::max(unit[1], unit[2]), 128, view->scores.columns))
      for (int64_t own : powersOfTwo(unit[1], columns, columns))
        if (Schedule s = space.edited(*this,
                                      [&](MatrixAttention &s) {
                                        s.vectorWidth = 8;
                                        s.matrix = unit;
                                        s.prefetch = true;
                                        s.groupTile = {rows, columns, keys};
                                        s.itemTile = {unit[0], own, unit[2]};
                                      });
            space.contains(s))
          all.push_back(s);
  return all;
}

double MatrixAttention::estimate(const Formula &formula,
                                 const Profile &profile) const {
  AttentionView view = *viewAttention(formula);
  const MatrixView &scores = view.scores;
  GroupTilePlan sizes = plan();
  double depth = scores.steps.size();
  double tiles = parts(scores.columns.size(), sizes.steps);
  GpuWork work(formula, profile, group, noLoop, false);
  work.groups = typicalGroups(view);
  addCopying(work, scores.right, scores.steps, scores.columns, depth, tiles);
  addCopying(work, view.attend->operands[1], view.valueColumns, scores.columns,
             sizes.columns, tiles);
  work.addMatrixProducts(tiles, itemTile[0], double(sizes.steps) / sizes.across,
                         depth);
  work.addMatrixProducts(tiles, itemTile[0], itemTile[1], sizes.steps);
  double own = double(sizes.steps) / itemsInRow();
  double columns = double(sizes.columns) / itemsInRow();
  work.slots += tiles * (own * 30 + columns * 6 + 3 * GpuWork::barrierSlots);
  work.localTraffic += tiles * (10 * own + 8 * columns);
  work.roundTrips += 1 + tiles * (prefetch ? 0.5 : 1.5);
  return work.cycles(localBytes(formula));
}

} // namespace mlir::tw
