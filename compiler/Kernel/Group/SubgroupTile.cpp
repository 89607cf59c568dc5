// Which work-item holds which element of a matrix is the device's secret, so
// the sums leave through local memory, a few matrices of each subgroup at a
// time.

#include "compiler/Kernel/Group/SubgroupTile.h"

#include "compiler/Kernel/Group/TeamSums.h"

namespace mlir::tw {

SubgroupTile::SubgroupTile(TermEmitter &terms, Index item)
    : code(terms.code), schedule(terms.schedule), plan(schedule),
      item(std::move(item)),
      subgroup(code.bind(gpu::SubgroupIdOp::create(code.builder, IntegerAttr()),
                         plan.members())),
      place(subgroup.mod(plan.down * plan.across)),
      member(subgroup.floorDiv(plan.down * plan.across)),
      rows(schedule.matrix[0]), columns(schedule.matrix[1]),
      steps(schedule.matrix[2]), down(schedule.itemTile[0] / rows),
      across(schedule.itemTile[1] / columns) {
  code.argument(0).getParentBlock()->getParentOp()->setAttr(
      subgroupSizeAttrName,
      code.builder.getI64IntegerAttr(schedule.group / plan.members()));
}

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

void SubgroupTile::unload(const Values &sums, StoreSums store) {
  ImplicitLocOpBuilder &b = code.builder;
  int64_t width = schedule.vectorWidth;
  std::array<int64_t, 5> shape{plan.down, plan.across, plan.matricesAtOnce,
                               rows, columns / width};
  int64_t count = ShapedType::getNumElements(shape) * width;
  Value shared = code.allocateShared(b.getF32Type(), plan.team * count);
  for (int64_t first = 0; first < std::ssize(sums);
       first += plan.matricesAtOnce) {
    if (first > 0)
      code.barrier();
    for (int64_t at : llvm::seq(plan.matricesAtOnce))
      gpu::SubgroupMmaStoreMatrixOp::create(
          b, sums[first + at], shared,
          code.emit((subgroup * plan.matricesAtOnce + at) * (rows * columns)),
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

} // namespace mlir::tw
