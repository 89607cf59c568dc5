// Reductions and contractions as linalg.generic operations.

#include "compiler/Import/Builder/Reductions.h"

#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

double identityOf(Combiner combiner) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  switch (combiner) {
  case Combiner::Sum:
    return 0;
  case Combiner::Product:
    return 1;
  case Combiner::Max:
    return -infinity;
  case Combiner::Min:
    return infinity;
  }
  llvm_unreachable("unknown combiner");
}

} // namespace

Tensor contract(Combiner combiner, ArrayRef<int64_t> shape,
                ArrayRef<int64_t> window, ArrayRef<Access> factors) {
  const Tensor &first = factors.front().tensor;
  for (const Access &factor : factors)
    requireSameType(first, factor.tensor);
  Graph &graph = first.graph();
  ElementType type = first.type();
  Tensor start =
      graph.fill(type, shape, graph.scalarAttr(type, identityOf(combiner)));
  return graph.fold(
      start, window, factors, [&](ImplicitLocOpBuilder &b, ValueRange v) {
        Value product = v.front();
        for (Value factor : v.drop_front().drop_back())
          product = combine(b, Combiner::Product, type, product, factor);
        return combine(b, combiner, type, v.back(), product);
      });
}

Tensor reduce(Combiner combiner, const Tensor &x, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return x;
  SmallVector<AffineExpr> loops = x.graph().loops(x.rank() + axes.size());
  Access access{x, llvm::to_vector(ArrayRef(loops).take_front(x.rank()))};
  Shape shape = x.shape();
  Shape window;
  for (int64_t axis : axes) {
    access.indices[axis] = loops[x.rank() + window.size()];
    window.push_back(std::exchange(shape[axis], 1));
  }
  return contract(combiner, shape, window, access);
}

Tensor sum(const Tensor &x, ArrayRef<int64_t> axes) {
  return reduce(Combiner::Sum, x, axes);
}

Tensor max(const Tensor &x, ArrayRef<int64_t> axes) {
  return reduce(Combiner::Max, x, axes);
}

Tensor mean(const Tensor &x, ArrayRef<int64_t> axes) {
  double count = 1;
  for (int64_t axis : axes)
    count *= x.dim(axis);
  return sum(x, axes) / count;
}

Tensor matmul(const Tensor &left, const Tensor &right) {
  require(left.rank() > 0 && right.rank() > 0 &&
              left.dim(-1) == right.dim(right.rank() > 1 ? -2 : -1),
          "cannot multiply the matrices {} and {}", spell(left.shape()),
          spell(right.shape()));
  int64_t depth = left.dim(-1);
  if (left.rank() == 1) {
    Tensor product = matmul(reshape(left, {1, depth}), right);
    return squeeze(product, product.axis(right.rank() > 1 ? -2 : -1));
  }
  if (right.rank() == 1)
    return squeeze(matmul(left, reshape(right, {depth, 1})), left.rank() - 1);

  Shape shape = broadcastShapes(ArrayRef<int64_t>(left.shape()).drop_back(2),
                                ArrayRef<int64_t>(right.shape()).drop_back(2));
  SmallVector<AffineExpr> loops = left.graph().loops(shape.size() + 3);
  shape.append({left.dim(-2), right.dim(-1)});
  AffineExpr inner = loops.pop_back_val();
  Access rows = broadcastAccess(left, loops);
  Access columns = broadcastAccess(right, loops);
  rows.indices[left.rank() - 1] = inner;
  columns.indices[right.rank() - 2] = inner;
  return contract(Combiner::Sum, shape, depth, {rows, columns});
}

} // namespace mlir::tw
