// A stable merge sort in which each element of a result is found on its own:
//
// 1. Short runs are sorted by counting the keys that come before each key.
// 2. Pairs of runs are merged until one is left. Each place in a merged run
//    bisects for how many of the places before it are filled from the left run.
// 3. A run keeps only as many keys as are wanted in the end.
//
// An open length takes a loop over the passes of a bitonic network instead.
// Where few of many keys are wanted, most are first ruled out a block at a
// time.

#include "compiler/Import/Builder/Sorting.h"

#include "compiler/Import/Builder/Flow.h"
#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

constexpr int64_t shortRun = 128;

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

/// Padding sorts last, as it is largest and comes last.
Tensor orderByRuns(Tensor keys, int64_t count) {
  int64_t runs = keys.rank() - 1;
  int64_t within = keys.rank();
  if (keys.dim(runs) <= 2 * shortRun)
    return orderByCounting(keys, count);
  keys = grouped(keys, runs, shortRun, infinity);
  Tensor order = orderByCounting(keys, std::min(count, shortRun));
  Tensor positions = order + positionsAlong(keys, runs) * shortRun;
  while (keys.dim(runs) > 1) {
    keys = joinAxes(
        grouped(gatherAlong(keys, order, within), runs, 2, infinity), within);
    order = orderByMerging(keys, std::min(count, keys.dim(within)));
    positions = gatherAlong(
        joinAxes(grouped(positions, runs, 2, infinity), within), order, within);
  }
  return squeeze(positions, runs);
}

/// Each pass compares the places whose numbers differ by a mask, and always
/// puts the smaller key first, so places past the end need not exist.
Tensor orderByNetwork(const Tensor &keys) {
  Graph &graph = keys.graph();
  int64_t axis = keys.rank() - 1;
  Extent length = keys.extent(axis);
  Integers masks;
  Extent passes = 0;
  for (int64_t half = 1; half < std::min(length.highest(), maxTensorElements);
       half *= 2) {
    size_t before = masks.size();
    masks.push_back(2 * half - 1);
    for (int64_t step = half / 2; step > 0; step /= 2)
      masks.push_back(step);
    passes +=
        Extent::min(Extent::max(length - half, 0), 1) * (masks.size() - before);
  }
  Tensor table = graph.integers({masks.size()}, masks, ElementType::I32);
  Tensor start = broadcast(positionsAlong(keys, axis), keys.shape());
  return repeatSteps(
             passes, start,
             [&](const Tensor &pass, ArrayRef<Tensor> order) {
               Tensor places = positionsAlong(keys, axis);
               Tensor partners = places ^ gather(table, pass, 0);
               const Tensor &mine = order.front();
               Tensor theirs = gatherAlong(
                   mine, where(less(partners, length), partners, places), axis);
               Tensor myKey = gatherAlong(keys, mine, axis);
               Tensor theirKey = gatherAlong(keys, theirs, axis);
               Tensor isFirst = less(myKey, theirKey) |
                                (equal(myKey, theirKey) & less(mine, theirs));
               return SmallVector<Tensor>{
                   where(isFirst ^ less(partners, places), mine, theirs)};
             })
      .front();
}

Tensor orderOfLastAxis(const Tensor &keys, const Extent &count);

/// The smallest keys all lie in the `count` blocks whose own smallest are
/// least.
Tensor orderByBlocks(const Tensor &keys, const Extent &count, int64_t size) {
  int64_t axis = keys.rank() - 1;
  Tensor least =
      squeeze(min(grouped(keys, axis, size, infinity), axis + 1), axis + 1);
  Facts &facts = keys.graph().facts;
  Extent taken = facts.settled(facts.min(count, least.extent(axis)));
  Tensor blocks = orderOfLastAxis(least, taken);
  blocks = unsqueeze(gatherAlong(blocks, orderOfLastAxis(blocks, taken), axis),
                     axis + 1);
  Tensor places =
      joinAxes(blocks * size + positionsAlong(blocks, axis + 1, size), axis);
  Tensor candidates = where(less(places, keys.extent(axis)),
                            gatherAlong(keys, places, axis), infinity);
  return gatherAlong(places, orderOfLastAxis(candidates, count), axis);
}

Tensor orderOfLastAxis(const Tensor &keys, const Extent &count) {
  constexpr int64_t leastBlock = 8;
  int64_t axis = keys.rank() - 1;
  Extent length = keys.extent(axis);
  auto block = int64_t(llvm::bit_floor(uint64_t(
      std::sqrt(length.typical() / std::max<int64_t>(count.typical(), 1)))));
  if (block >= leastBlock && length.typical() > 16 * shortRun)
    return orderByBlocks(keys, count, block);
  if (length.isFixed())
    return slice(orderByRuns(keys, std::min(count.highest(), length.fixed())),
                 axis, 0, count);
  return slice(length.atMost(1)
                   ? broadcast(positionsAlong(keys, axis), keys.shape())
                   : orderByNetwork(keys),
               axis, 0, count);
}

} // namespace

Tensor largestCount(Graph &graph, const Extent &limit,
                    function_ref<Tensor(const Tensor &)> holds) {
  Tensor count = graph.scalar(ElementType::I32, 0);
  for (uint64_t step = llvm::bit_floor<uint64_t>(
           std::min(limit.highest(), maxTensorElements));
       step > 0; step /= 2) {
    Tensor candidate = minimum(count + step, limit);
    count = where(holds(candidate), candidate, count);
  }
  return count;
}

Tensor sortingKeys(const Tensor &x) {
  using enum ElementType;
  if (!isFloat(x.type()))
    return x;
  // A float's bits are a sign and a magnitude.
  Tensor magnitude = x.type() == F64 ? bitcast(abs(x), I64)
                                     : bitcast(promote(abs(x), F32), I32);
  return where(equal(x, x), where(less(x, 0), -magnitude, magnitude), infinity);
}

Tensor sortedOrder(const Tensor &keys, int64_t axis, const Extent &count) {
  if (keys.isEmpty() || count == 0)
    return promote(slice(keys, axis, 0, count), ElementType::I32);
  return swapAxes(orderOfLastAxis(swapAxes(keys, axis, -1), count), axis, -1);
}

} // namespace mlir::tw
