// Reductions and contractions as linalg.generic operations.

#include "compiler/Import/Builder/Reductions.h"

#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

/// A scan of up to this many elements is one kernel.
constexpr int64_t shortScan = 32;
/// The blocks of each level, for an open length; a fixed one has the first at
/// every level. After these, even 2^31 elements have so few totals that a
/// window over them all costs no more than the elements do.
constexpr std::array<int64_t, 3> scanBlocks{8, 64, 64};

/// A reduction under a window that ends at each element.
Tensor scanByWindow(Combiner combiner, const Tensor &x, int64_t axis) {
  Extent extent = x.extent(axis);
  Access window{padAxis(x, axis, x.graph().facts.settled(extent - 1), 0,
                        identityOf(combiner)),
                x.graph().loops(x.rank() + 1)};
  AffineExpr step = window.indices.pop_back_val();
  window.indices[axis] = window.indices[axis] + step;
  return contract(combiner, x.shape(), extent, window);
}

/// Each short block takes in the scanned totals of those before it.
Tensor scanByBlocks(Combiner combiner, const Tensor &x, int64_t axis,
                    ArrayRef<int64_t> levels) {
  Extent extent = x.extent(axis);
  if (levels.empty() || extent.atMost(shortScan))
    return scanByWindow(combiner, x, axis);
  double identity = identityOf(combiner);
  Tensor blocks = grouped(x, axis, levels.front(), identity);
  Tensor totals = scanByBlocks(
      combiner, squeeze(reduce(combiner, blocks, axis + 1), axis + 1), axis,
      levels.drop_front(extent.isFixed() ? 0 : 1));
  Tensor whole =
      combine(combiner, scanByWindow(combiner, blocks, axis + 1),
              unsqueeze(padAxis(totals, axis, 1, -1, identity), axis + 1));
  return sliceUnchecked(joinAxes(whole, axis), axis, 0, extent);
}

} // namespace

Tensor contract(Combiner combiner, ArrayRef<Extent> shape,
                ArrayRef<Extent> window, ArrayRef<Access> factors) {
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

Tensor min(const Tensor &x, ArrayRef<int64_t> axes) {
  return reduce(Combiner::Min, x, axes);
}

Tensor mean(const Tensor &x, ArrayRef<int64_t> axes) {
  Extent count = 1;
  for (int64_t axis : axes)
    count *= x.extent(axis);
  return sum(x, axes) / count;
}

Tensor norm(const Tensor &x, ArrayRef<int64_t> axes, int64_t p) {
  require(p > 0, "expected a positive p, found {}", p);
  if (p == 1)
    return sum(abs(x), axes);
  if (p == 2)
    return sqrt(sum(x * x, axes));
  return pow(sum(pow(abs(x), p), axes), 1.0 / p);
}

Tensor positionOf(Combiner extreme, const Tensor &x, int64_t axis, bool last) {
  require(x.graph().needAtMost(1, x.extent(axis),
                               "the dimension that it searches is empty"),
          "axis {} is empty", axis);
  Tensor hit = equal(x, reduce(extreme, x, axis)) | notEqual(x, x);
  Tensor hits =
      where(hit, positionsAlong(x, axis), last ? 0 : x.extent(axis) - 1);
  return promote(last ? max(hits, axis) : min(hits, axis), ElementType::I64);
}

Tensor softmax(const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor e = exp(x - max(x, axes));
  return e * (1 / sum(e, axes));
}

Tensor logSoftmax(const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor shifted = x - max(x, axes);
  return shifted - log(sum(exp(shifted), axes));
}

Tensor scan(Combiner combiner, const Tensor &x, int64_t axis) {
  if (x.isEmpty() || x.extent(axis) == 1)
    return x;
  return scanByBlocks(combiner, x, axis, scanBlocks);
}

Tensor matmul(const Tensor &left, const Tensor &right) {
  return matmul(left, right,
                [](ArrayRef<Extent> shape, ArrayRef<Extent> window,
                   const Access &rows, const Access &columns) {
                  return contract(Combiner::Sum, shape, window,
                                  {rows, columns});
                });
}

Tensor matmul(const Tensor &left, const Tensor &right, Contraction multiply) {
  require(
      left.rank() > 0 && right.rank() > 0 &&
          left.graph().needEqual(
              left.extent(-1), right.extent(right.rank() > 1 ? -2 : -1),
              "it cannot multiply a matrix of {0} columns by one of {1} rows"),
      "cannot multiply the matrices {} and {}", spell(left.shape()),
      spell(right.shape()));
  Extent depth = left.extent(-1);
  if (left.rank() == 1) {
    Tensor product = matmul(reshape(left, {1, depth}), right, multiply);
    return squeeze(product, product.axis(right.rank() > 1 ? -2 : -1));
  }
  if (right.rank() == 1)
    return squeeze(matmul(left, unsqueeze(right, 1), multiply),
                   left.rank() - 1);

  Shape shape =
      broadcastShapes(left.graph(), ArrayRef<Extent>(left.shape()).drop_back(2),
                      ArrayRef<Extent>(right.shape()).drop_back(2));
  SmallVector<AffineExpr> loops = left.graph().loops(shape.size() + 3);
  AffineExpr inner = loops.pop_back_val();
  auto read = [&](const Tensor &matrices) {
    Shape extents = shape;
    extents.append({matrices.extent(-2), matrices.extent(-1)});
    return broadcastAccess(matrices, loops, extents);
  };
  Access rows = read(left);
  Access columns = read(right);
  shape.append({left.extent(-2), right.extent(-1)});
  if (right.extent(-2).isFixed())
    depth = right.extent(-2);
  rows.indices[left.rank() - 1] = inner;
  columns.indices[right.rank() - 2] = inner;
  return multiply(shape, depth, rows, columns);
}

} // namespace mlir::tw
