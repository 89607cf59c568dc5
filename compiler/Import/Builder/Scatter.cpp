// A scatter is a kernel that updates its tensor in place. One that is small, or
// that replaces much of its tensor at constant targets, is a gather instead,
// which fuses and folds as any other operation does.

#include "compiler/Import/Builder/Scatter.h"

#include "compiler/Formula/Scalar.h"
#include "compiler/Import/Builder/Checks.h"
#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Views.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {
namespace {

/// Comparing each element with each target is cheaper than a launch up to here.
constexpr int64_t fewComparisons = 1 << 14;
/// A table of sources pays if at least one element in so many is replaced.
constexpr int64_t sparsestTable = 8;

/// For each of `extent` positions along `axis`, the last of the constant
/// `targets` that names it, or -1.
Tensor invert(const Tensor &targets, int64_t axis, int64_t extent) {
  Integers shape = fixedExtents(targets.shape());
  int64_t count = std::exchange(shape[axis], extent);
  int64_t inner = elementCount(ArrayRef(shape).drop_front(axis + 1));
  SmallVector<int64_t> sources(elementCount(shape), -1);
  for (auto [flat, target] : llvm::enumerate(targets.integers())) {
    int64_t row = int64_t(flat) / inner;
    if (target >= 0)
      sources[(row / count * extent + target) * inner + flat % inner] =
          row % count;
  }
  return targets.graph().integers(asShape(shape), sources, ElementType::I32);
}

/// For each of `extent` positions along `axis`, the combination of the `values`
/// whose targets name it, and `otherwise` for each of the rest.
Tensor combineByComparing(Combiner combiner, const Tensor &targets,
                          const Tensor &values, int64_t axis, int64_t extent,
                          double otherwise) {
  Tensor offered = unsqueeze(targets, axis);
  Tensor isMeant = equal(offered, positionsAlong(offered, axis, extent));
  return squeeze(reduce(combiner,
                        where(isMeant, unsqueeze(values, axis), otherwise),
                        axis + 1),
                 axis + 1);
}

/// The result as a constant, since a shape may depend on it; or else `op`'s.
Value folded(Graph &graph, ScatterOp op) {
  if (llvm::any_of(
          op->getOperands(),
          [&](Value tensor) { return !graph.folder.isConstant(tensor); }) ||
      llvm::any_of(op->getOperands(), [&](Value tensor) {
        return failed(graph.folder.bytes(tensor));
      }))
    return op;
  std::vector<char> result = graph.folder.bytes(op.getBase())->vec();
  const char *targets = graph.folder.bytes(op.getTargets())->data();
  const char *updates = graph.folder.bytes(op.getUpdates())->data();
  ScalarCodec codec(op.getType().getElementType());
  ScalarCodec positions(graph.builder.getI32Type());
  Operation *step = &op.getCombiner().front().front();
  ScalarFunction meet = isa<YieldOp>(step) ? nullptr : hostFunction(step);
  Integers grid = fixedExtents(op.getGrid());
  auto [outer, extent, inner] = std::tie(grid[0], grid[1], grid[2]);
  int64_t total = elementsOf(op.getUpdates()).fixed();
  for (int64_t at : llvm::seq(total)) {
    int64_t target = positions.load(targets, at).integer;
    if (target < 0 || target >= extent)
      continue;
    int64_t place =
        (at / (total / outer) * extent + target) * inner + at % inner;
    Scalar update = codec.load(updates, at);
    codec.store(result.data(), place,
                meet ? meet(codec.load(result.data(), place), update, {})
                     : update);
  }
  return arith::ConstantOp::create(graph.builder,
                                   makeConstant(op.getType(), result));
}

} // namespace

Tensor scatterInPlace(const Tensor &x, const Tensor &targets,
                      const Tensor &updates, int64_t axis,
                      std::optional<Combiner> combiner) {
  if (x.isEmpty() || updates.isEmpty())
    return x;
  Shape shape = updates.shape();
  // A kernel reads the element that it replaces.
  x.graph().needAtMost(Extent::min(productOf(shape), 1), x.extent(axis),
                       "it cannot index a dimension of {1}");
  Shape grid{productOf(ArrayRef(shape).take_front(axis)), shape[axis],
             productOf(ArrayRef(shape).drop_front(axis + 1))};
  Value places = reshape(broadcast(targets, shape), grid).value();
  Value values = reshape(updates, grid).value();
  // A reshape would have to be copied.
  Value base = x.value();
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      base.getDefiningOp()))
    base = base.getDefiningOp()->getOperand(0);
  ImplicitLocOpBuilder b = x.graph().builder;
  auto op = ScatterOp::create(b, base.getType(), values, places, base);
  Type type = getElementTypeOrSelf(base);
  Block *body = b.createBlock(&op.getCombiner(), {}, {type, type},
                              {b.getLoc(), b.getLoc()});
  YieldOp::create(b, combiner
                         ? combine(b, *combiner, x.type(), body->getArgument(0),
                                   body->getArgument(1))
                         : body->getArgument(1));
  return reshape({x.graph(), folded(x.graph(), op), x.type()}, x.shape());
}

Tensor positionsIn(const Extent &extent, const Tensor &indices) {
  Tensor wide = convert(checkedIndices(indices, extent), ElementType::I64);
  Tensor wrapped = where(less(wide, 0), wide + extent, wide);
  return convert(where(isWithin(wrapped, extent), wrapped, -1),
                 ElementType::I32);
}

Tensor scatter(const Tensor &x, const Tensor &targets, const Tensor &updates,
               int64_t axis, std::optional<Combiner> combiner) {
  if (x.isEmpty() || updates.isEmpty())
    return x;
  if (isOpen(x.value()) || isOpen(updates.value()) || isOpen(targets.value())) {
    Shape shape = x.shape();
    shape[axis] = updates.extent(axis);
    return scatterInPlace(x, targets, seenAs(updates, shape), axis, combiner);
  }
  int64_t extent = x.dim(axis);
  int64_t count = targets.dim(axis);
  auto place = [&](const Tensor &sources) {
    return where(less(sources, 0), x, gatherAlong(updates, sources, axis));
  };
  bool isSmall = x.size() <= fewComparisons / count;
  if (!combiner && targets.isConstant() &&
      (isSmall || count * sparsestTable >= extent))
    return place(invert(targets, axis, extent));
  if (!isSmall)
    return scatterInPlace(x, targets, updates, axis, combiner);
  if (combiner)
    return combine(*combiner, x,
                   combineByComparing(*combiner, targets, updates, axis, extent,
                                      identityOf(*combiner)));
  return place(combineByComparing(
      Combiner::Max, targets, positionsAlong(targets, axis), axis, extent, -1));
}

} // namespace mlir::tw
