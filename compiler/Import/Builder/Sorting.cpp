// A stable merge sort in which each element of a result is found on its own:
//
// 1. Short runs are sorted by counting the keys that come before each key.
// 2. Pairs of runs are merged until one is left. Each place in a merged run
//    bisects for how many of the places before it are filled from the left run.
// 3. A run keeps only as many keys as are wanted in the end.

#include "compiler/Import/Builder/Sorting.h"

#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

constexpr int64_t shortRun = 128;

/// Bisects for the largest count, up to `limit`, that `holds` for. `holds` gets
/// I32 counts from 1 to `limit`, and once false must stay false for larger
/// ones.
Tensor largestCount(Graph &graph, int64_t limit,
                    function_ref<Tensor(const Tensor &)> holds) {
  Tensor count = graph.scalar(ElementType::I32, 0);
  for (uint64_t step = llvm::bit_floor<uint64_t>(limit); step > 0; step /= 2) {
    Tensor candidate = minimum(count + step, limit);
    count = where(holds(candidate), candidate, count);
  }
  return count;
}

/// Both of these order the last axis, and give its first `count` positions.
Tensor orderByCounting(const Tensor &keys, int64_t count) {
  int64_t own = keys.rank() - 1;
  int64_t other = keys.rank();
  Tensor mine = unsqueeze(keys, other);
  Tensor theirs = unsqueeze(keys, own);
  Tensor positions = positionsAlong(mine, own);
  Tensor isBefore = where(less(positionsAlong(theirs, other), positions),
                          lessEqual(theirs, mine), less(theirs, mine));
  Tensor ranks = sum(promote(isBefore, ElementType::I32), other);
  Tensor isHere = equal(ranks, positionsAlong(ranks, other, count));
  return squeeze(sum(where(isHere, positions, 0), own), own);
}

/// Each half of the axis is sorted already.
Tensor orderByMerging(const Tensor &keys, int64_t count) {
  int64_t axis = keys.rank() - 1;
  int64_t half = keys.dim(axis) / 2;
  auto key = [&](const Tensor &position) {
    return gatherAlong(keys, clamp(position, 0, 2 * half - 1), axis);
  };
  // Whether the first `places` hold at least `left` keys of the left half.
  auto takes = [&](const Tensor &places, const Tensor &left) {
    Tensor right = places - left;
    return lessEqual(0, right) &
           (lessEqual(half, right) |
            lessEqual(key(broadcast(left, right.shape()) - 1),
                      key(right + half)));
  };
  Tensor places = positionsAlong(keys, axis, count);
  Tensor left = largestCount(keys.graph(), half, [&](const Tensor &candidate) {
    return takes(places, candidate);
  });
  return where(less(left, half) & takes(places + 1, left + 1), left,
               places - left + half);
}

/// Groups `axis` by `size`. Padding sorts last, as it is largest and comes
/// last.
Tensor grouped(const Tensor &x, int64_t axis, int64_t size) {
  int64_t groups = llvm::divideCeilSigned(x.dim(axis), size);
  return splitAxis(padAxis(x, axis, 0, groups * size - x.dim(axis), infinity),
                   axis, groups);
}

Tensor orderOfLastAxis(Tensor keys, int64_t count) {
  int64_t runs = keys.rank() - 1;
  int64_t within = keys.rank();
  if (keys.dim(runs) <= 2 * shortRun)
    return orderByCounting(keys, count);
  keys = grouped(keys, runs, shortRun);
  Tensor order = orderByCounting(keys, std::min(count, shortRun));
  Tensor positions = order + positionsAlong(keys, runs) * shortRun;
  while (keys.dim(runs) > 1) {
    keys = joinAxes(grouped(gatherAlong(keys, order, within), runs, 2), within);
    order = orderByMerging(keys, std::min(count, keys.dim(within)));
    positions = gatherAlong(joinAxes(grouped(positions, runs, 2), within),
                            order, within);
  }
  return squeeze(positions, runs);
}

} // namespace

Tensor sortingKeys(const Tensor &x) {
  using enum ElementType;
  if (!isFloat(x.type()))
    return x;
  // A float's bits are a sign and a magnitude.
  Tensor magnitude = x.type() == F64 ? bitcast(abs(x), I64)
                                     : bitcast(promote(abs(x), F32), I32);
  return where(equal(x, x), where(less(x, 0), -magnitude, magnitude), infinity);
}

Tensor sortedOrder(const Tensor &keys, int64_t axis, int64_t count) {
  if (keys.isEmpty() || count == 0)
    return promote(slice(keys, axis, 0, count), ElementType::I32);
  return swapAxes(orderOfLastAxis(swapAxes(keys, axis, -1), count), axis, -1);
}

} // namespace mlir::tw
