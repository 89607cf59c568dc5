// Operators that give a tensor's elements another shape or order.

#include "compiler/Import/Operators/ByData.h"
#include "compiler/Import/Operators/Operators.h"

#include "compiler/Import/Builder/Unknowns.h"

namespace mlir::tw {
namespace {

/// What is left of the elements of `x` for one more dimension than `others`.
Extent leftOver(const Tensor &x, ArrayRef<Extent> others) {
  Graph &graph = x.graph();
  Extent taken = elementsIn(others) == 0 ? 1 : productOf(others);
  std::optional<Extent> left = x.elements().exactDiv(taken);
  if (!left)
    left = graph.open.byName(x.elements()).exactDiv(graph.open.byName(taken));
  if (left)
    return graph.facts.settled(*left);
  Extent whole = x.elements();
  for (const Extent &extent : others)
    if (std::optional<Extent> rest = whole.exactDiv(extent))
      std::tie(whole, taken) = std::pair(*rest, taken.floorDiv(extent));
  return graph.facts.settled(whole.floorDiv(taken));
}

/// An open extent that turns out to be zero means an empty dimension, as in the
/// frameworks that export one.
Tensor importReshape(const Node &node) {
  if (isData(node, 1))
    return reshapeByData(node);
  Tensor x = node.input(0);
  Shape shape = node.input(1).extents();
  for (auto [axis, extent] : llvm::enumerate(shape))
    extent = extent == 0 && !node.flag("allowzero")
                 ? x.extent(axis)
                 : node.graph().asExtent(extent);
  if (auto *rest = llvm::find(shape, -1); rest != shape.end()) {
    std::string asked = spell(shape);
    *rest = 1;
    Extent count = x.elements();
    Extent taken = elementsIn(shape);
    require(!count.isFixed() || !taken.isFixed() || taken == 0 ||
                count.exactDiv(taken),
            "cannot reshape {} to {}, as {} is no multiple of {}",
            spell(x.shape()), asked, count, taken);
    *rest = leftOver(x, shape);
  }
  return reshape(x, shape);
}

Tensor importFlatten(const Node &node) {
  Tensor x = node.input(0);
  Shape shape = x.shape();
  size_t inner = x.axesFrom(node.integer("axis", 1)).size();
  return reshape(x, {productOf(ArrayRef(shape).drop_back(inner)),
                     productOf(ArrayRef(shape).take_back(inner))});
}

Tensor importSqueeze(const Node &node) {
  Tensor x = node.input(0);
  if (isData(node, 1))
    return squeezeByData(x, node.input(1));
  if (std::optional<Integers> axes = node.list("axes", 1))
    return squeeze(x, x.axes(*axes));
  Shape shape = x.shape();
  for (Extent &extent : shape) {
    if (!node.graph().open.mayStretch(extent, 0) || extent == 1)
      continue;
    if (!isComputed(*symbolsIn(extent).back()))
      refuseOpen(extent);
    // No flag could fix it, so the rank is that of the typical run.
    if (extent.typical() == 1)
      node.graph().needEqual(
          std::exchange(extent, 1), 1,
          "without axes, it must squeeze a dimension that is {0}");
    else
      node.graph().needAtMost(
          1, Extent::max(extent - 1, 0) + Extent::max(1 - extent, 0),
          "without axes, it cannot squeeze a dimension that only the run makes "
          "1");
  }
  x = seenAs(x, shape);
  llvm::erase(shape, 1);
  return reshape(x, shape);
}

Tensor importUnsqueeze(const Node &node) {
  Tensor x = node.input(0);
  if (isData(node, 1))
    return unsqueezeByData(x, node.input(1));
  std::optional<Integers> axes = node.list("axes", 1);
  require(axes.has_value(), "the axes are missing");
  Tensor ofNewRank = broadcast(node.graph().scalar(x.type(), 0),
                               Shape(x.rank() + axes->size(), 1));
  Shape shape = x.shape();
  for (int64_t axis : ofNewRank.axes(*axes))
    shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Tensor importTranspose(const Node &node) {
  Tensor x = node.input(0);
  return transpose(
      x, node.integers("perm", Integers(llvm::reverse(llvm::seq(x.rank())))));
}

Tensor importExpand(const Node &node) {
  Tensor x = node.input(0);
  return broadcast(
      x, broadcastShapes(node.graph(), x.shape(), shapeIn(node.input(1))));
}

Tensor importTile(const Node &node) {
  Tensor x = node.input(0);
  Shape repeats = shapeIn(node.input(1));
  require(std::ssize(repeats) == x.rank(), "expected {} repeats, found {}",
          x.rank(), repeats.size());
  elementsIn(repeats);
  // An indexing map cannot divide by an open extent.
  for (auto [axis, count] : llvm::enumerate(repeats))
    if (count != 1 && !x.extent(axis).isFixed()) {
      Shape shape = x.shape();
      shape.insert(shape.begin() + axis, std::exchange(count, 1));
      x = joinAxes(broadcast(unsqueeze(x, axis), shape), axis);
    }
  Shape shape = x.shape();
  Access access{x, node.graph().loops(x.rank())};
  for (auto [extent, index, count] :
       llvm::zip(shape, access.indices, repeats)) {
    if (!count.atMost(1) && extent != 0)
      index = index % extent.fixed();
    extent *= count;
  }
  return view(access, shape);
}

Tensor importConcat(const Node &node) {
  return concat(node.inputs(), node.input(0).axis(node.integer("axis")));
}

/// An image's NxCxHxW extents, and the side of a block.
std::array<Extent, 5> imageAndBlock(const Node &node) {
  Tensor x = node.input(0);
  int64_t block = node.integer("blocksize");
  require(x.rank() == 4 && block > 0 && block <= maxTensorElements,
          "expected four dimensions and a positive block size, found {} and {}",
          spell(x.shape()), block);
  return {x.extent(0), x.extent(1), x.extent(2), x.extent(3), block};
}

Tensor importDepthToSpace(const Node &node) {
  auto [n, depth, h, w, b] = imageAndBlock(node);
  Extent c = depth.floorDiv(b * b);
  Tensor x = node.input(0);
  Tensor blocks =
      node.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(x, {n, b, b, c, h, w}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {n, c, b, b, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, c, h * b, w * b});
}

Tensor importSpaceToDepth(const Node &node) {
  auto [n, c, h, w, b] = imageAndBlock(node);
  Tensor blocks =
      reshape(node.input(0), {n, c, h.floorDiv(b), b, w.floorDiv(b), b});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {n, c * b * b, h.floorDiv(b), w.floorDiv(b)});
}

} // namespace

OperatorTable shapeOperators() {
  return {
      {"Concat", importConcat},       {"DepthToSpace", importDepthToSpace},
      {"Expand", importExpand},       {"Flatten", importFlatten},
      {"Reshape", importReshape},     {"SpaceToDepth", importSpaceToDepth},
      {"Squeeze", importSqueeze},     {"Tile", importTile},
      {"Transpose", importTranspose}, {"Unsqueeze", importUnsqueeze},
  };
}

} // namespace mlir::tw
