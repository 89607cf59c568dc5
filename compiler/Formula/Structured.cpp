// Extents as operands, affine expressions as indices, and the identities of
// reductions.

#include "compiler/Formula/Structured.h"

#include "dialects/Tilewright.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tw {

SmallVector<OpFoldResult> asOperands(OpBuilder &builder, Location location,
                                     ArrayRef<Extent> extents) {
  return llvm::map_to_vector(extents, [&](const Extent &extent) {
    return extent.isFixed()
               ? OpFoldResult(builder.getIndexAttr(extent.fixed()))
               : ExtentOp::create(builder, location, builder.getIndexType(),
                                  builder.getAttr<ExtentAttr>(extent))
                     .getResult();
  });
}

Shape extentsOf(ArrayRef<OpFoldResult> operands) {
  Shape extents;
  for (OpFoldResult operand : operands) {
    std::optional<int64_t> fixed = getConstantIntValue(operand);
    extents.push_back(fixed ? *fixed
                            : cast<Value>(operand)
                                  .getDefiningOp<ExtentOp>()
                                  .getExtent()
                                  .getValue());
  }
  return extents;
}

SmallVector<Value> openValues(OpBuilder &builder, Location location,
                              ArrayRef<Extent> extents) {
  return decomposeMixedValues(asOperands(builder, location, extents)).second;
}

Value createEmpty(OpBuilder &builder, Location location, ArrayRef<Extent> shape,
                  Type element) {
  return tensor::EmptyOp::create(builder, location, tensorType(shape, element),
                                 openValues(builder, location, shape));
}

Shape loopExtents(linalg::GenericOp op) {
  Shape extents(op.getNumLoops());
  for (auto [operand, map] :
       llvm::zip_equal(op->getOperands(), op.getIndexingMapsArray()))
    if (isa<RankedTensorType>(operand.getType()))
      for (auto [index, extent] :
           llvm::zip_equal(map.getResults(), shapeOf(operand)))
        if (auto loop = dyn_cast<AffineDimExpr>(index))
          extents[loop.getPosition()] = extent;
  return extents;
}

Index apply(AffineExpr expr, ArrayRef<Index> dims) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Index left = apply(binary.getLHS(), dims);
  Index right = apply(binary.getRHS(), dims);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return left * right.constant();
  case AffineExprKind::FloorDiv:
    return left.floorDiv(right.constant());
  case AffineExprKind::CeilDiv:
    return (left + right - 1).floorDiv(right.constant());
  default:
    return left.mod(right.constant());
  }
}

TypedAttr identityOf(Operation *op) {
  if (!isa<arith::AddFOp, arith::AddIOp, arith::MulFOp, arith::MulIOp,
           arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
           arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
           arith::MinUIOp, arith::AndIOp, arith::OrIOp>(op))
    return {};
  return arith::getNeutralElement(op).value_or(TypedAttr());
}

} // namespace mlir::tw
