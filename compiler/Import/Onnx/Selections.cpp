// Operators that keep as many elements as their data says. They compile only
// where that data is constant.

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Onnx/Structure.h"

namespace mlir::tw {
namespace {

/// The row-major positions of the elements that are not zero.
Integers nonZeroPositions(const Tensor &x) {
  if (!x.isEmpty() && !x.graph().folder.isConstant(x.value()))
    throw DataDependence();
  Integers positions;
  Integers flags = convert(x, ElementType::Bool).integers();
  for (auto [position, flag] : llvm::enumerate(flags))
    if (flag != 0)
      positions.push_back(int64_t(position));
  return positions;
}

Items importNonZero(const StructureNode &node) {
  Tensor x = node.input(0);
  Integers positions = nonZeroPositions(x);
  Integers coordinates;
  int64_t stride = x.size();
  for (int64_t extent : fixedExtents(x.shape())) {
    stride /= std::max<int64_t>(extent, 1);
    for (int64_t position : positions)
      coordinates.push_back(position / stride % extent);
  }
  return {
      node.graph().integers({x.rank(), std::ssize(positions)}, coordinates)};
}

Items importCompress(const StructureNode &node) {
  Tensor x = node.input(0);
  if (!node.has("axis"))
    x = reshape(x, x.elements());
  Integers kept = nonZeroPositions(node.input(1));
  int64_t axis = x.axis(node.integer("axis", 0));
  if (!kept.empty() && !x.extent(axis).isFixed())
    node.graph().needAtMost(
        kept.back() + 1, x.extent(axis),
        "it needs a dimension of at least {0}, but has {1}");
  return {gather(x, node.graph().integers({kept.size()}, kept), axis)};
}

Items refuseDependence(const StructureNode &) { throw DataDependence(); }

} // namespace

StructureTable selectionOperators() {
  return {
      {"Compress", importCompress},
      {"NonMaxSuppression", refuseDependence},
      {"NonZero", importNonZero},
      {"Unique", refuseDependence},
  };
}

} // namespace mlir::tw
