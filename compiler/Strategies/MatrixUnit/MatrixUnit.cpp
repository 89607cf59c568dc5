// How a matrix unit narrows the choice of tiles.

#include "compiler/Strategies/MatrixUnit/MatrixUnit.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {
namespace {

constexpr int64_t maxMatrices = 16;
/// The f32 sums that may wait in local memory on their way out of matrices.
constexpr int64_t maxLeavingSums = 4096;

bool multipliesHalves(const MatrixView &view) {
  return view.sum->type.isF32() &&
         llvm::all_of(std::array{view.left, view.right},
                      [](const Term *factor) {
                        return isa_and_present<arith::ExtFOp>(factor->op) &&
                               factor->operands[0]->type.isF16();
                      });
}

} // namespace

Schedule makeMatrixUnit() { return MatrixUnit(); }

Knobs MatrixUnit::knobs() {
  Knobs all = GroupProduct::knobs();
  all.push_back(Knob{"matrix", &matrix, Knob::Label}.within(8, maxTileSize));
  return all;
}

GroupTilePlan MatrixUnit::plan() const {
  GroupTilePlan sizes = GroupProduct::plan();
  // The unit wants its lines a multiple of 16 bytes apart.
  sizes.padding = 8;
  sizes.keepsLines = sizes.usesMatrixUnit = true;
  return sizes;
}

int64_t MatrixUnit::matricesAtOnce() const {
  int64_t sums =
      std::min(maxLeavingSums / plan().members(), itemTile[0] * itemTile[1]);
  return std::max<int64_t>(sums / (matrix[0] * matrix[1]), 1);
}

int64_t MatrixUnit::localBytes(const Formula &) const {
  return 2 * plan().allElements() +
         4 * plan().members() * matricesAtOnce() * matrix[0] * matrix[1];
}

Flaw MatrixUnit::findFlaw(const Formula &formula) const {
  if (Flaw flaw = GroupProduct::findFlaw(formula))
    return flaw;
  if (!multipliesHalves(*viewProduct(formula, vectorLoop)))
    return "expected a product of f16 for a matrix unit";
  if (matrix.size() != 3 || itemTile[0] % matrix[0] != 0 ||
      itemTile[1] % matrix[1] != 0 || itemTile[2] != matrix[2] ||
      itemTile[0] * itemTile[1] > maxMatrices * matrix[0] * matrix[1] ||
      (vectorWidth != 4 && vectorWidth != 8))
    return "expected a subgroup's tile to hold a few whole matrices";
  if (!llvm::isPowerOf2_64(group) || group < plan().members())
    return "expected a team for each subgroup's tile in the group's";
  return std::nullopt;
}

bool MatrixUnit::fits(const Formula &formula, const Profile &profile) const {
  return GroupTile::fits(formula, profile) &&
         llvm::is_contained(profile.matrixShapes(), matrix) &&
         group == plan().members() * profile.subgroupSize;
}

Schedules MatrixUnit::itemTiles(const ScheduleSpace &space,
                                const MatrixView &view, bool isDeep) const {
  Schedules all;
  for (const auto &unit : space.profile.matrixShapes())
    for (auto [down, across] : {std::pair(1, 1), {1, 2}, {2, 2}, {2, 4}})
      if (multipliesHalves(view))
        all.push_back(space.edited(*this, [&](MatrixUnit &s) {
          s.vectorWidth = isDeep ? 8 : 4;
          s.matrix = unit;
          s.groupTile = {1, 1, 2 * unit[2]};
          s.itemTile = {down * unit[0], across * unit[1], unit[2]};
        }));
  return all;
}

} // namespace mlir::tw
