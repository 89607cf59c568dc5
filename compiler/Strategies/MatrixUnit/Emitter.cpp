// The sums leave through the local memory that the factors had, a block of each
// subgroup at a time. That array is of f16, so a sum takes two elements.

#include "compiler/Strategies/GroupProduct/TileProduct.h"
#include "compiler/Strategies/MatrixUnit/Matrices.h"
#include "compiler/Strategies/MatrixUnit/MatrixUnit.h"
#include "compiler/Target/Number.h"

namespace mlir::tw {
namespace {

/// The vector of f32 at `position`, which counts in those.
Value loadSums(CodeBuilder &code, Value halves, const Index &position,
               int64_t width) {
  Builder &b = code.builder;
  Value bits = Number(code, code.load(halves, position * 2 + lanes(2 * width)))
                   .castTo<arith::BitcastOp>(b.getI16Type());
  auto half = [&](int64_t at) {
    return Number(code, code.lane(bits, at))
        .castTo<arith::ExtUIOp>(b.getI32Type());
  };
  return code.fromLanes(width, [&](int64_t lane) -> Value {
    return (half(2 * lane) | (half(2 * lane + 1) << 16))
        .castTo<arith::BitcastOp>(b.getF32Type());
  });
}

/// A subgroup's part of its group's tile.
struct SubgroupTile {
  Values multiply(const Values &sums, const Index &copy) const;
  void unload(const Values &sums) const;

  const LocalProduct &product;
  const MatrixUnit &schedule;
  CodeBuilder &code = product.terms.code;
  GroupTilePlan plan = schedule.plan();
  Matrices unit{code, schedule, schedule.matrix};
  /// The subgroup's place in the group's tile, and its number in its team.
  Index place = unit.subgroup.mod(plan.down * plan.across);
  Index member = unit.subgroup.floorDiv(plan.down * plan.across);
  /// Matrices down and across the subgroup's tile.
  int64_t down = schedule.itemTile[0] / unit.rows;
  int64_t across = schedule.itemTile[1] / unit.columns;
};

Values SubgroupTile::multiply(const Values &sums, const Index &copy) const {
  using enum Matrices::Side;
  Index top = place.floorDiv(plan.across) * schedule.itemTile[0];
  Index start = place.mod(plan.across) * schedule.itemTile[1];
  int64_t share = plan.steps / plan.team;
  auto addStep = [&](const Index &step, Values &partial) {
    Values rights = llvm::map_to_vector(llvm::seq(across), [&](int64_t x) {
      return unit.load(Right, product.right, /*ownRunsDown=*/false,
                       start + x * unit.columns, step, copy);
    });
    auto left = [&](int64_t y) {
      return unit.load(Left, product.left, /*ownRunsDown=*/true,
                       top + y * unit.rows, step, copy);
    };
    unit.addProducts(partial, left, rights);
  };
  return code.inChunks(share, schedule.itemTile[2], sums,
                       [&](const Index &first, int64_t count, Values partial) {
                         for (int64_t step = 0; step < count;
                              step += unit.steps)
                           addStep(member * share + first + step, partial);
                         return partial;
                       });
}

/// A team's parts are added in the order of its members, so that every run
/// gives the same bits.
void SubgroupTile::unload(const Values &sums) const {
  const LeavingBlock block = schedule.leavingBlock();
  int64_t width = schedule.vectorWidth;
  int64_t area = block.rows * block.stride;
  Shape shape{plan.down, block.rows, plan.across, block.columns / width};
  int64_t vectors = productOf(shape).fixed();
  int64_t blocksAcross = schedule.itemTile[1] / block.columns;
  int64_t blocks = schedule.itemTile[0] / block.rows * blocksAcross;
  auto corner = [&](int64_t number) {
    return std::pair(number / blocksAcross * block.rows,
                     number % blocksAcross * block.columns);
  };

  // The vectors of each block that fall to this work-item.
  struct Piece {
    Bound exists;
    Index position;
    std::function<void(Value)> store;
  };
  std::vector<SmallVector<Piece, 0>> pieces(blocks);
  for (int64_t number : llvm::seq(blocks))
    for (int64_t first = 0; first < vectors; first += schedule.group) {
      auto [top, start] = corner(number);
      Indices at = delinearize((product.item + first).mod(vectors), shape);
      pieces[number].push_back(
          {{product.item + first, vectors},
           (at[0] * plan.across + at[2]) * area + at[1] * block.stride +
               at[3] * width,
           product.aim(at[0] * schedule.itemTile[0] + at[1] + top,
                       at[2] * schedule.itemTile[1] + at[3] * width + start +
                           lanes(width))});
    }

  for (int64_t number : llvm::seq(blocks)) {
    if (number > 0)
      code.barrier();
    auto [top, start] = corner(number);
    for (int64_t y = 0; y < block.rows; y += unit.rows)
      for (int64_t x = 0; x < block.columns; x += unit.columns)
        unit.store(
            sums[(top + y) / unit.rows * across + (start + x) / unit.columns],
            product.shared, (unit.subgroup * area + (y * block.stride + x)) * 2,
            2 * block.stride);
    code.barrier();
    for (const Piece &piece : pieces[number])
      code.when(piece.exists, [&] {
        auto part = [&](int64_t other) {
          return Number(code, loadSums(code, product.shared,
                                       piece.position + other * plan.down *
                                                            plan.across * area,
                                       width));
        };
        Number total = part(0);
        for (int64_t other = 1; other < plan.team; ++other)
          total = total + part(other);
        piece.store(total);
      });
  }
}

} // namespace

void MatrixUnit::multiply(const LocalProduct &product) const {
  SubgroupTile tile{product, *this};
  tile.unload(product.addUp(tile.unit.zeros(tile.down * tile.across),
                            std::bind_front(&SubgroupTile::multiply, &tile)));
}

} // namespace mlir::tw
