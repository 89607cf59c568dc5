// Which work-item holds which element of a matrix is the device's secret, so
// the sums leave through local memory, a few matrices of each subgroup at a
// time.

#include "compiler/Strategies/GroupProduct/TileProduct.h"
#include "compiler/Strategies/MatrixUnit/MatrixUnit.h"

namespace mlir::tw {
namespace {

/// A subgroup's part of its group's tile. Its sums are f32 matrices, listed by
/// row and then by column.
struct SubgroupTile {
  Values zeros();
  Value load(const LocalTile &tile, bool isLeft, const Index &own,
             const Index &step, const Index &copy);
  Values multiply(const Values &sums, const LocalTile &left,
                  const LocalTile &right, const Index &copy);
  void unload(const Values &sums, const Index &item, StoreSums store);

  CodeBuilder &code;
  const MatrixUnit &schedule;
  GroupTilePlan plan = schedule.plan();
  Index subgroup = code.bind(
      gpu::SubgroupIdOp::create(code.builder, IntegerAttr()), plan.members());
  /// The subgroup's place in the group's tile, and its number in its team.
  Index place = subgroup.mod(plan.down * plan.across);
  Index member = subgroup.floorDiv(plan.down * plan.across);
  /// Of one matrix.
  int64_t rows = schedule.matrix[0];
  int64_t columns = schedule.matrix[1];
  int64_t steps = schedule.matrix[2];
  /// Matrices down and across the subgroup's tile.
  int64_t down = schedule.itemTile[0] / rows;
  int64_t across = schedule.itemTile[1] / columns;
};

Values SubgroupTile::zeros() {
  ImplicitLocOpBuilder &b = code.builder;
  return Values(
      down * across,
      gpu::SubgroupMmaConstantMatrixOp::create(
          b, gpu::MMAMatrixType::get({rows, columns}, b.getF32Type(), "COp"),
          code.constant(b.getF32FloatAttr(0))));
}

Value SubgroupTile::load(const LocalTile &tile, bool isLeft, const Index &own,
                         const Index &step, const Index &copy) {
  ImplicitLocOpBuilder &b = code.builder;
  auto type =
      isLeft ? gpu::MMAMatrixType::get({rows, steps}, b.getF16Type(), "AOp")
             : gpu::MMAMatrixType::get({steps, columns}, b.getF16Type(), "BOp");
  return gpu::SubgroupMmaLoadMatrixOp::create(
      b, type, tile.buffer, code.emit(tile.position(own, step, copy)),
      b.getIndexAttr(tile.lineStride()),
      tile.hasStepsInLine() == isLeft ? UnitAttr() : b.getUnitAttr());
}

Values SubgroupTile::multiply(const Values &sums, const LocalTile &left,
                              const LocalTile &right, const Index &copy) {
  Index top = place.floorDiv(plan.across) * schedule.itemTile[0];
  Index start = place.mod(plan.across) * schedule.itemTile[1];
  int64_t share = plan.steps / plan.team;
  return code.inChunks(
      share, steps, sums, [&](const Index &first, int64_t, Values partial) {
        Index step = member * share + first;
        Values rights = llvm::map_to_vector(llvm::seq(across), [&](int64_t x) {
          return load(right, /*isLeft=*/false, start + x * columns, step, copy);
        });
        for (int64_t y : llvm::seq(down)) {
          Value matrix =
              load(left, /*isLeft=*/true, top + y * rows, step, copy);
          for (int64_t x : llvm::seq(across)) {
            Value &sum = partial[y * across + x];
            sum = gpu::SubgroupMmaComputeOp::create(code.builder, sum.getType(),
                                                    matrix, rights[x], sum,
                                                    UnitAttr(), UnitAttr());
          }
        }
        return partial;
      });
}

void SubgroupTile::unload(const Values &sums, const Index &item,
                          StoreSums store) {
  ImplicitLocOpBuilder &b = code.builder;
  int64_t width = schedule.vectorWidth;
  int64_t atOnce = schedule.matricesAtOnce();
  Shape shape{plan.down, plan.across, atOnce, rows, columns / width};
  int64_t count = productOf(shape).fixed() * width;
  Value shared = code.allocateShared(b.getF32Type(), plan.team * count);
  for (int64_t first = 0; first < std::ssize(sums); first += atOnce) {
    if (first > 0)
      code.barrier();
    for (int64_t at : llvm::seq(atOnce))
      gpu::SubgroupMmaStoreMatrixOp::create(
          b, sums[first + at], shared,
          code.emit((subgroup * atOnce + at) * (rows * columns)),
          b.getIndexAttr(columns), UnitAttr());
    code.barrier();
    forEachTeamSum(code, schedule, item, shared, count, width,
                   [&](const Index &number, Value sum) {
                     Indices at = delinearize(number, shape);
                     Index matrix = at[2] + first;
                     store(at[0] * schedule.itemTile[0] +
                               matrix.floorDiv(across) * rows + at[3],
                           at[1] * schedule.itemTile[1] +
                               matrix.mod(across) * columns + at[4] * width +
                               lanes(width),
                           sum);
                   });
  }
}

} // namespace

void MatrixUnit::multiply(const LocalProduct &product) const {
  CodeBuilder &code = product.terms.code;
  SubgroupTile tile{code, *this};
  code.argument(0).getParentBlock()->getParentOp()->setAttr(
      subgroupSizeAttrName,
      code.builder.getI64IntegerAttr(group / tile.plan.members()));
  Values sums = product.addUp(
      tile.zeros(), [&](const Values &partial, const Index &copy) {
        return tile.multiply(partial, product.left, product.right, copy);
      });
  tile.unload(sums, product.item, product.store);
}

} // namespace mlir::tw
