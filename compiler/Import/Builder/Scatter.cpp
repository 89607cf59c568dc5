// Scatters as gathers: by a table where the targets are constant, by comparing
// with every target where there are few, and else by sorting them.

#include "compiler/Import/Builder/Scatter.h"

#include "compiler/Import/Builder/Checks.h"
#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Sorting.h"
#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

constexpr int64_t fewTargets = 128;

/// For each of `extent` positions along `axis`, the last of the constant
/// `targets` that names it, or -1.
Tensor invert(const Tensor &targets, int64_t axis, int64_t extent) {
  Shape shape = targets.shape();
  int64_t count = std::exchange(shape[axis], extent);
  int64_t inner = elementCount(ArrayRef(shape).drop_front(axis + 1));
  SmallVector<int64_t> sources(elementCount(shape), -1);
  for (auto [flat, target] : llvm::enumerate(targets.integers())) {
    int64_t row = int64_t(flat) / inner;
    if (target >= 0)
      sources[(row / count * extent + target) * inner + flat % inner] =
          row % count;
  }
  return targets.graph().integers(shape, sources, ElementType::I32);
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

/// As invert, for sorted targets that need not be constant.
Tensor search(const Tensor &sorted, int64_t axis, int64_t extent) {
  Tensor wanted = positionsAlong(sorted, axis, extent);
  auto lastOf = [&](const Tensor &count) {
    Shape shape = broadcastShapes(count.shape(), wanted.shape());
    return gatherAlong(sorted, broadcast(count - 1, shape), axis);
  };
  Tensor count = largestCount(sorted.graph(), sorted.dim(axis),
                              [&](const Tensor &candidate) {
                                return lessEqual(lastOf(candidate), wanted);
                              });
  return where(equal(lastOf(count), wanted), count - 1, -1);
}

/// Combines each value with those before it that have the same sorted target,
/// over a distance that doubles.
Tensor combineRuns(Combiner combiner, const Tensor &sorted, Tensor values,
                   int64_t axis) {
  for (int64_t step = 1; step < sorted.dim(axis); step *= 2)
    values = where(
        equal(sorted, padAxis(sorted, axis, step, -step, -1)),
        combine(combiner, padAxis(values, axis, step, -step), values), values);
  return values;
}

} // namespace

Tensor positionsIn(int64_t extent, const Tensor &indices) {
  Tensor wide = convert(checkedIndices(indices, extent), ElementType::I64);
  Tensor wrapped = where(less(wide, 0), wide + extent, wide);
  return convert(where(isWithin(wrapped, extent), wrapped, -1),
                 ElementType::I32);
}

Tensor scatter(const Tensor &x, const Tensor &targets, const Tensor &updates,
               int64_t axis, std::optional<Combiner> combiner) {
  if (x.size() == 0 || updates.size() == 0)
    return x;
  int64_t extent = x.dim(axis);
  int64_t count = targets.dim(axis);
  auto place = [&](const Tensor &values, const Tensor &sources) {
    Tensor found = gatherAlong(values, sources, axis);
    return where(less(sources, 0), x,
                 combiner ? combine(*combiner, x, found) : found);
  };
  if (!combiner && targets.isConstant())
    return place(updates, invert(targets, axis, extent));
  if (count <= fewTargets && x.size() <= maxTensorElements / count) {
    if (combiner)
      return combine(*combiner, x,
                     combineByComparing(*combiner, targets, updates, axis,
                                        extent, identityOf(*combiner)));
    return place(updates, combineByComparing(Combiner::Max, targets,
                                             positionsAlong(targets, axis),
                                             axis, extent, -1));
  }
  Tensor order = sortedOrder(targets, axis, count);
  Tensor sorted = gatherAlong(targets, order, axis);
  Tensor values = gatherAlong(updates, order, axis);
  return place(combiner ? combineRuns(*combiner, sorted, values, axis) : values,
               search(sorted, axis, extent));
}

} // namespace mlir::tw
