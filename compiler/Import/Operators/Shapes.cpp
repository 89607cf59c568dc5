// Operators that give a tensor's elements another shape or order.

#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

Tensor importReshape(const Node &node) {
  Tensor x = node.input(0);
  Shape shape = node.input(1).integers();
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (extent == 0 && !node.flag("allowzero"))
      extent = x.dim(axis);
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = x.size() / std::max<int64_t>(elementCount(shape), 1);
  }
  return reshape(x, shape);
}

Tensor importFlatten(const Node &node) {
  Tensor x = node.input(0);
  Shape shape = x.shape();
  size_t inner = x.axesFrom(node.integer("axis", 1)).size();
  return reshape(x, {elementCount(ArrayRef(shape).drop_back(inner)),
                     elementCount(ArrayRef(shape).take_back(inner))});
}

Tensor importSqueeze(const Node &node) {
  Tensor x = node.input(0);
  if (std::optional<Integers> axes = node.list("axes", 1))
    return squeeze(x, x.axes(*axes));
  Shape shape = x.shape();
  llvm::erase(shape, 1);
  return reshape(x, shape);
}

Tensor importUnsqueeze(const Node &node) {
  Tensor x = node.input(0);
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
  return broadcast(x, broadcastShapes(x.shape(), node.input(1).integers()));
}

Tensor importTile(const Node &node) {
  Tensor x = node.input(0);
  Integers repeats = node.input(1).integers();
  require(std::ssize(repeats) == x.rank(), "expected {} repeats, found {}",
          x.rank(), repeats.size());
  elementCount(repeats);
  Shape shape = x.shape();
  Access access{x, node.graph().loops(x.rank())};
  for (auto [extent, index, count] :
       llvm::zip(shape, access.indices, repeats)) {
    if (count > 1 && extent > 0)
      index = index % extent;
    extent *= count;
  }
  return view(access, shape);
}

Tensor importConcat(const Node &node) {
  return concat(node.inputs(), node.input(0).axis(node.integer("axis")));
}

/// An image's NxCxHxW extents, and the side of a block.
std::array<int64_t, 5> imageAndBlock(const Node &node) {
  Tensor x = node.input(0);
  int64_t block = node.integer("blocksize");
  require(x.rank() == 4 && block > 0 && block <= maxTensorElements,
          "expected four dimensions and a positive block size, found {} and {}",
          spell(x.shape()), block);
  return {x.dim(0), x.dim(1), x.dim(2), x.dim(3), block};
}

Tensor importDepthToSpace(const Node &node) {
  auto [n, depth, h, w, b] = imageAndBlock(node);
  int64_t c = depth / (b * b);
  Tensor x = node.input(0);
  Tensor blocks =
      node.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(x, {n, b, b, c, h, w}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {n, c, b, b, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, c, h * b, w * b});
}

Tensor importSpaceToDepth(const Node &node) {
  auto [n, c, h, w, b] = imageAndBlock(node);
  Tensor blocks = reshape(node.input(0), {n, c, h / b, b, w / b, b});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {n, c * b * b, h / b, w / b});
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
