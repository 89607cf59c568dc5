// How a matrix unit narrows the choice of tiles.

#include "compiler/Strategies/MatrixUnit/MatrixUnit.h"

#include "compiler/Strategies/MatrixUnit/Matrices.h"

namespace mlir::tw {
namespace {

/// Leaving sums may take this many elements, even where the factors need fewer.
constexpr int64_t leastLeavingRoom = 8192;
/// In steps of the unit.
constexpr int64_t mostUnrolled = 4;

bool multipliesHalves(const MatrixView &view) {
  return view.sum->type.isF32() && halfUnder(view.left) &&
         halfUnder(view.right);
}

int64_t elementsOf(const LeavingBlock &block, const GroupTilePlan &plan) {
  return 2 * plan.members() * block.rows * block.stride;
}

} // namespace

Schedule makeMatrixUnit() { return MatrixUnit(); }

Standing standingOfMatrices(const Profile &profile) {
  return profile.family == Family::GpuMatrix ? Standing::Preferred
                                             : Standing::Unproven;
}

GroupTilePlan MatrixUnit::plan() const {
  GroupTilePlan sizes = GroupProduct::plan().withMatrixUnit();
  if (matrix.size() == 3)
    sizes.leavingElements = elementsOf(leavingBlock(), sizes);
  return sizes;
}

/// It grows across first, as the rows of the output lie that way.
LeavingBlock MatrixUnit::leavingBlock() const {
  GroupTilePlan sizes = GroupProduct::plan().withMatrixUnit();
  LeavingBlock block{matrix[0], matrix[1]};
  while (block.rows * block.columns < itemTile[0] * itemTile[1]) {
    LeavingBlock larger = block.columns < itemTile[1]
                              ? LeavingBlock{block.rows, 2 * block.columns}
                              : LeavingBlock{2 * block.rows, block.columns};
    if (elementsOf(larger, sizes) >
        std::max(sizes.factorElements(), leastLeavingRoom))
      break;
    block = larger;
  }
  return block;
}

int64_t MatrixUnit::localBytes(const Formula &) const {
  return 2 * plan().allElements();
}

Flaw MatrixUnit::findFlaw(const Formula &formula) const {
  if (Flaw flaw = GroupProduct::findFlaw(formula))
    return flaw;
  if (!multipliesHalves(*viewProduct(formula, vectorLoop)))
    return "expected a product of f16 for a matrix unit";
  if (!holdsMatrices(itemTile[1]))
    return "expected a subgroup's tile to hold a few whole matrices";
  if (!llvm::isPowerOf2_64(group) || group < plan().members())
    return "expected a team for each subgroup's tile in the group's";
  return std::nullopt;
}

void MatrixUnit::addMultiplying(GpuWork &work, double, double tiles) const {
  work.addMatrixProducts(tiles, itemTile[0], itemTile[1],
                         double(groupTile[2]) / team);
  work.slots += tiles * GpuWork::barrierSlots * (doubleBuffer ? 1 : 2);
  work.roundTrips += prefetch || doubleBuffer ? tiles / stages : 1.5 * tiles;
  double sums = double(itemTile[0] * itemTile[1]) / work.profile.subgroupSize;
  work.localTraffic += 8 * sums;
  work.slots += sums * (1 + 8.0 / team);
}

/// A subgroup unrolls its share of a tile's steps, up to a few matrices.
void MatrixUnit::tidy(const ScheduleSpace &space) {
  GroupProduct::tidy(space);
  if (matrix.size() == 3)
    itemTile[2] =
        std::clamp(groupTile[2] / team, matrix[2], mostUnrolled * matrix[2]);
}

/// The best deep tiles come with a longer pipeline, in its two forms by turns.
Schedules MatrixUnit::openings(const ScheduleSpace &space,
                               const Schedules &promising) const {
  Schedules all = GroupProduct::openings(space, promising);
  if (space.profile.kind == tilewright::format::DeviceKind::Cpu)
    return all;
  for (auto [place, tile] :
       llvm::enumerate(space.best(list(space, /*isDeep=*/true), 4)))
    if (Schedule longer = space.edited(static_cast<const MatrixUnit &>(*tile),
                                       [&](MatrixUnit &s) {
                                         s.stages = 2;
                                         s.doubleBuffer = place % 2 == 1;
                                       });
        space.contains(longer))
      all.push_back(longer);
  return all;
}

/// A device's smaller units are only parts of its largest.
Schedules MatrixUnit::itemTiles(const ScheduleSpace &space,
                                const MatrixView &view, bool isDeep) const {
  Schedules all;
  auto units = space.profile.matrixShapes();
  if (units.empty() || !multipliesHalves(view))
    return all;
  const Sizes &unit = units.front();
  // Vectors of eight would be read a lane at a time from such a run.
  bool isWide =
      isDeep && llvm::all_of(std::array{liesAlongSteps(space.formula, view.left,
                                                       view.rows, view.steps)
                                            ? view.steps.run()
                                            : view.rows.run(),
                                        view.columns.run()},
                             [](int64_t run) { return run % 8 != 4; });
  for (auto [down, across] :
       {std::pair(1, 1), {1, 2}, {2, 2}, {2, 4}, {4, 2}, {4, 4}})
    if (isDeep || down < 4)
      all.push_back(space.edited(*this, [&](MatrixUnit &s) {
        s.vectorWidth = isWide ? 8 : 4;
        s.matrix = unit;
        s.groupTile = {1, 1, 2 * unit[2]};
        s.itemTile = {down * unit[0], across * unit[1], unit[2]};
      }));
  return all;
}

} // namespace mlir::tw
