// Non-maximum suppression, for all images and classes at once. The boxes are
// sorted by score, and taken a block at a time:
//
// 1. Those that overlap a box which is already kept drop out.
// 2. Within the block, a box stays unless a better one that stays overlaps it.
//    That rule is applied until nothing changes, which takes as many rounds as
//    the longest chain of overlaps has boxes.
// 3. Those that stay join the kept ones, until there are enough.

#include "compiler/Import/Builder/Scatter.h"
#include "compiler/Import/Builder/Selection.h"
#include "compiler/Import/Builder/Sorting.h"
#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

using enum ElementType;

Tensor side(const Tensor &boxes, int64_t which) {
  return squeeze(slice(boxes, 0, which, 1), 0);
}

/// From images x boxes x 4 to 4 x images x boxes: the two lower sides, and then
/// the two upper ones.
Tensor cornersOf(const Node &node) {
  Tensor boxes = transpose(node.input(0), {2, 0, 1});
  Tensor first = slice(boxes, 0, 0, 2);
  Tensor second = slice(boxes, 0, 2, 2);
  if (node.flag("center_point_box"))
    return concat({first - second * 0.5, first + second * 0.5}, 0);
  return concat({minimum(first, second), maximum(first, second)}, 0);
}

/// Lists x `rows` x `columns`: whether those two overlap too much. A box of no
/// area overlaps none.
Tensor overlap(const Tensor &rows, const Tensor &columns, const Tensor &limit) {
  auto a = [&](int64_t which) { return unsqueeze(side(rows, which), 2); };
  auto b = [&](int64_t which) { return unsqueeze(side(columns, which), 1); };
  auto shared = [&](int64_t axis) {
    return where(less(a(axis + 2), b(axis + 2)), a(axis + 2), b(axis + 2)) -
           where(less(a(axis), b(axis)), b(axis), a(axis));
  };
  auto area = [](const auto &box) {
    return (box(2) - box(0)) * (box(3) - box(1));
  };
  Tensor height = shared(0);
  Tensor width = shared(1);
  Tensor both = height * width;
  return less(0, height) & less(0, width) &
         less(limit, both / (area(a) + area(b) - both));
}

/// Step 2. `alive` is lists x boxes, of zeros and ones.
Tensor survivors(const Tensor &boxes, const Tensor &alive,
                 const Tensor &limit) {
  Tensor meets = overlap(boxes, boxes, limit);
  Tensor beats = promote(
      meets & less(positionsAlong(meets, 1), positionsAlong(meets, 2)), F32);
  return repeatWhile(
             alive.graph(), {{alive}, {1}}, 4,
             [](const Bundle &round, const Extent &) {
               return round.extents[0];
             },
             [&](const Bundle &round, const Extent &) {
               const Tensor &stays = round.tensors[0];
               Tensor hits = squeeze(matmul(unsqueeze(stays, 1), beats), 1);
               Tensor next = where(equal(hits, 0), alive, 0);
               return Bundle{{next}, {truthOf(sum(abs(next - stays), {0, 1}))}};
             })
      .tensors[0];
}

Tensor scalarInput(const Node &node, size_t position, ElementType type) {
  Tensor x = node.optionalInput(position);
  return x && !x.isEmpty() ? promote(reshape(x, {}), type)
                           : node.graph().scalar(type, 0);
}

/// For each image and class, the boxes that are worth a look, best first.
struct Candidates {
  explicit Candidates(const Node &node) {
    Tensor scores = joinAxes(node.input(1), 0);
    Tensor passes = node.optionalInput(4) && !node.input(4).isEmpty()
                        ? less(scalarInput(node, 4, scores.type()), scores)
                        : equal(scores, scores);
    counts = sum(promote(passes, I32), 1);
    order = sortedOrder(~sortingKeys(where(passes, scores, -infinity)), 1,
                        scores.extent(1));
    Tensor images = positionsAlong(order, 0) / node.input(1).extent(1);
    boxes = lookUp(cornersOf(node), {4, scores.extent(0), scores.extent(1)},
                   {0, images, order});
  }

  Tensor counts;
  Tensor order;
  Tensor boxes;
};

/// The kept boxes, their numbers and how many each list has; then whether there
/// is more to do, and the length of the longest list.
Bundle suppress(const Node &node) {
  Graph &graph = node.graph();
  Candidates all(node);
  Extent lists = all.order.extent(0);
  Extent length = all.order.extent(1);
  int64_t block =
      std::min<int64_t>(lists.typical() < 8 ? 256 : 64, length.highest());
  Tensor wanted = convert(clamp(scalarInput(node, 2, I64), 0, length), I32);
  int64_t usual = length.typical();
  if (Tensor most = scalarInput(node, 2, I64); most.isKnown())
    usual = std::clamp<int64_t>(soleInteger(most), 0, usual);
  Tensor limit = scalarInput(node, 3, all.boxes.type());
  auto zerosLike = [&](const Tensor &x) {
    return broadcast(graph.scalar(x.type(), 0), x.shape());
  };
  auto takeBlock = [&](const Bundle &kept, const Extent &number) {
    const Tensor &counts = kept.tensors[2];
    Tensor places =
        promote(iota(graph, block), I32) + given(graph, number) * block;
    Tensor boxes = gather(all.boxes, places, 2);
    Tensor earlier = slice(kept.tensors[0], 2, 0, kept.extents[1]);
    Tensor hits = sum(promote(overlap(earlier, boxes, limit), F32), 1);
    Tensor alive = less(places, all.counts) & equal(squeeze(hits, 1), 0);
    Tensor stays = convert(survivors(boxes, promote(alive, F32), limit), I32);
    Tensor ranks = counts + scan(Combiner::Sum, stays, 1) - 1;
    Tensor targets = where(less(0, stays) & less(ranks, wanted), ranks, -1);
    Tensor now = minimum(counts + sum(stays, 1), wanted);
    Tensor hasMore = less(now, wanted) &
                     less(slice(places, 0, block - 1, 1) + 1, all.counts);
    return Bundle{{scatterInPlace(kept.tensors[0], targets, boxes, 2),
                   scatterInPlace(kept.tensors[1], targets,
                                  gather(all.order, places, 1), 1),
                   now},
                  readCounts({{max(promote(hasMore, I32), 0), 1, 1},
                              {max(now, 0), usual, length}})};
  };
  return repeatWhile(
      graph,
      {{zerosLike(all.boxes), zerosLike(all.order), zerosLike(all.counts)},
       {Extent::min(lists * length, 1), 0}},
      llvm::divideCeilSigned(length.typical(), block),
      [](const Bundle &kept, const Extent &) { return kept.extents[0]; },
      takeBlock);
}

} // namespace

Tensor importNonMaxSuppression(const Node &node) {
  Graph &graph = node.graph();
  Tensor scores = node.input(1);
  require(scores.rank() == 3 &&
              graph.needEqual(node.input(0).shape(),
                              {scores.extent(0), scores.extent(2), 4}),
          "boxes of {} do not suit scores of {}", spell(node.input(0).shape()),
          spell(scores.shape()));
  if (scores.isEmpty())
    return graph.fill(I64, {0, 3}, {});
  Bundle kept = suppress(node);
  Extent longest = kept.extents[1];
  Tensor numbers = slice(kept.tensors[1], 1, 0, longest);
  Tensor places = unsqueeze(
      numbers.extent(0) == 1
          ? promote(iota(graph, longest), I32)
          : nonZeroPositions(less(positionsAlong(numbers, 1), kept.tensors[2])),
      1);
  Tensor lists = places / longest;
  return promote(concat({lists / scores.extent(1), lists % scores.extent(1),
                         gather(joinAxes(numbers, 0), places, 0)},
                        1),
                 I64);
}

} // namespace mlir::tw
