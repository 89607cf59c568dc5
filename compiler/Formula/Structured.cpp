// Affine expressions as indices, and the identities of reductions.

#include "compiler/Formula/Structured.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tw {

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
