// A sum of products as a batch of matrix products. A convolution's padding
// becomes zeros as its image is copied.

#include "compiler/Kernel/Outlet.h"
#include "compiler/Strategies/GroupProduct/GroupProduct.h"
#include "compiler/Strategies/GroupProduct/TileProduct.h"

namespace mlir::tw {

PackedFormula GroupProduct::pack(const Formula &formula) const {
  return packConstants(formula, Nest::plain(formula, vectorLoop, vectorWidth),
                       packs ? groupTile[1] : 0);
}

void GroupProduct::emit(Launches &launches) const {
  MatrixView view = *viewProduct(launches.formula, vectorLoop);
  MatrixProduct product(*this, view.rows.extent(), view.columns.extent(),
                        split);
  Outlet outlet(launches, *view.sum, split);
  // Packed weights fill their last panel, so vectors may pass the last column.
  Axis copied = view.columns;
  if (copied.loops.size() == 1 &&
      launches.isPacked(weightRead(launches.formula, view.right)) &&
      std::min(groupTile[1], copied.size()) % vectorWidth == 0)
    copied.extents[0] = int64_t(llvm::alignTo(copied.size(), vectorWidth));
  Shape grid{view.batch.extent(), split, product.groups()};
  auto emitGroup = [&](TermEmitter &terms, const Index &group,
                       const Index &item) {
    Indices place = delinearize(group, grid);
    Point point(terms.formula.loopCount());
    terms.place(point, view.batch, place[0]);
    auto factor = [&](const Term *term, const Axis &own, const Axis &other) {
      auto bounds =
          llvm::filter_to_vector<4>(view.sum->bounds, [&](const Bound &bound) {
            return !other.moves(bound.index);
          });
      return makeFactor(terms, plan().usesMatrixUnit ? term->operands[0] : term,
                        point, own, view.steps, bounds);
    };
    auto at = [&](const Index &row, const Index &columns) {
      Point result = point;
      terms.place(result, view.rows, row);
      terms.place(result, view.columns, columns);
      return result;
    };
    product.emit(
        terms, place[2], item, place[1],
        factor(view.left, view.rows, view.columns),
        factor(view.right, copied, view.rows), view.columns.run(),
        [&](const Index &row, const Index &columns, Value sums) {
          outlet.store(terms, at(row, columns), place[1], sums);
        },
        [&](const Index &row, const Index &columns) {
          outlet.expect(terms, at(row, columns));
        });
  };
  launches.addGroups(outlet.array(), productOf(grid), emitGroup);
  outlet.finish();
}

} // namespace mlir::tw
