// Predicates on tensor operations, and small rewrites of them.

#include "compiler/Graph/TensorOps.h"

#include "compiler/Formula/Structured.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::tw {

bool widensWeight(Operation *op) {
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  return generic && generic.getNumDpsInputs() == 1 &&
         generic.getInputs()[0].getDefiningOp<arith::ConstantOp>() &&
         elementsOf(generic.getInputs()[0]).fixed() > smallWeight &&
         getElementTypeOrSelf(generic.getResult(0)).isF32() &&
         llvm::all_of(generic.getIndexingMapsArray(),
                      std::mem_fn(&AffineMap::isIdentity)) &&
         llvm::hasNItems(*generic.getBody(), 2) &&
         isa<arith::ExtFOp>(generic.getBody()->front());
}

bool isView(Operation *op) {
  if (widensWeight(op) || op->hasAttr(inlinedAttrName))
    return true;
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return generic.getNumReductionLoops() == 0 &&
           llvm::hasSingleElement(*generic.getBody());
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp, tensor::PadOp>(op);
}

Value beforeReshapes(Value tensor) {
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

bool isReduction(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && generic.getNumReductionLoops() > 0;
}

Value createUniform(OpBuilder &builder, Location location,
                    ArrayRef<Extent> shape, Type element, TypedAttr value) {
  if (!value)
    return createEmpty(builder, location, shape, element);
  RankedTensorType type = tensorType(shape, element);
  if (isFixed(shape))
    return arith::ConstantOp::create(builder, location,
                                     SplatElementsAttr::get(type, value));
  Value scalar = arith::ConstantOp::create(builder, location, value);
  return tensor::SplatOp::create(builder, location, type, scalar,
                                 openValues(builder, location, shape));
}

Value createSlice(OpBuilder &builder, Location location, Value tensor,
                  ArrayRef<Extent> offsets, ArrayRef<Extent> sizes,
                  ArrayRef<Extent> strides) {
  if (sizes == ArrayRef(shapeOf(tensor)) &&
      llvm::count(offsets, 0) == std::ssize(sizes) &&
      llvm::count(strides, 1) == std::ssize(sizes))
    return tensor;
  std::array<SmallVector<OpFoldResult>, 3> operands{
      asOperands(builder, location, offsets),
      asOperands(builder, location, sizes),
      asOperands(builder, location, strides)};
  return tensor::ExtractSliceOp::create(
      builder, location, tensorType(sizes, getElementTypeOrSelf(tensor)),
      tensor, operands[0], operands[1], operands[2]);
}

/// By way of one dimension, or of none.
Value createReshape(OpBuilder &builder, Location location, Value tensor,
                    ArrayRef<Extent> shape) {
  Shape from = shapeOf(tensor);
  Type element = getElementTypeOrSelf(tensor);
  size_t flatRank = shape.empty() || from.empty() ? 0 : 1;
  auto joinAll = [&](ArrayRef<Extent> dims) {
    return SmallVector<ReassociationIndices>(
        flatRank, llvm::to_vector<2>(llvm::seq(std::ssize(dims))));
  };
  if (from.size() > flatRank)
    tensor = tensor::CollapseShapeOp::create(
        builder, location,
        tensorType(Shape(flatRank, productOf(shape)), element), tensor,
        joinAll(from));
  if (shape.size() > flatRank)
    tensor = tensor::ExpandShapeOp::create(
        builder, location, tensorType(shape, element), tensor, joinAll(shape),
        asOperands(builder, location, shape));
  return tensor;
}

Value createTranspose(OpBuilder &builder, Value tensor,
                      ArrayRef<int64_t> order) {
  Location location = tensor.getLoc();
  Value output =
      createEmpty(builder, location, applyPermutation(shapeOf(tensor), order),
                  getElementTypeOrSelf(tensor));
  SmallVector<AffineMap> maps{
      AffineMap::getMultiDimMapWithTargets(
          order.size(),
          llvm::to_vector_of<unsigned>(invertPermutationVector(order)),
          builder.getContext()),
      builder.getMultiDimIdentityMap(order.size())};
  return linalg::GenericOp::create(
             builder, location, output.getType(), tensor, output, maps,
             SmallVector(order.size(), utils::IteratorType::parallel),
             [](OpBuilder &body, Location at, ValueRange scalars) {
               linalg::YieldOp::create(body, at, scalars.front());
             })
      .getResult(0);
}

void eraseUnused(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

bool isUpdated(OpOperand &use) {
  auto launch = dyn_cast<LaunchOp>(use.getOwner());
  return launch && launch.getInPlace() &&
         &use == &launch->getOpOperands().back();
}

bool isOnlyRead(Value tensor) {
  return llvm::all_of(tensor.getUses(), [](OpOperand &use) {
    return isa<LaunchOp>(use.getOwner()) && !isUpdated(use);
  });
}

} // namespace mlir::tw
