// Types take their typical shapes, and operations then trade the operands that
// gave those for attributes.

#include "compiler/Target/TypicalKernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
namespace {

SmallVector<int64_t> numbers(ArrayRef<OpFoldResult> operands) {
  return getConstantIntValues(operands).value();
}

/// A stride may be zero or negative, which MLIR's own slices do not survive.
void readByIndex(tensor::ExtractSliceOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto read = [&](OpBuilder &inside, Location at, ValueRange) {
    ImplicitLocOpBuilder body(at, inside);
    SmallVector<Value> indices;
    for (auto [dim, offset, stride] : llvm::enumerate(
             numbers(op.getMixedOffsets()), numbers(op.getMixedStrides()))) {
      Value step = arith::ConstantIndexOp::create(body, stride);
      Value moved =
          arith::MulIOp::create(body, linalg::IndexOp::create(body, dim), step);
      indices.push_back(arith::AddIOp::create(
          body, moved, arith::ConstantIndexOp::create(body, offset)));
    }
    linalg::YieldOp::create(
        body, Value(tensor::ExtractOp::create(body, op.getSource(), indices)));
  };
  int64_t rank = op.getType().getRank();
  Value empty = tensor::EmptyOp::create(b, op.getType(), ValueRange());
  op.replaceAllUsesWith(
      linalg::GenericOp::create(
          b, op.getType(), ValueRange(), empty, b.getMultiDimIdentityMap(rank),
          SmallVector(rank, utils::IteratorType::parallel), read)
          .getResult(0));
  op.erase();
}

void dropSizeOperands(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case<tensor::EmptyOp, tensor::SplatOp>(
          [](auto made) { made.getDynamicSizesMutable().clear(); })
      .Case([](tensor::ExpandShapeOp reshape) {
        reshape.setStaticOutputShape(reshape.getResultType().getShape());
        reshape.getOutputShapeMutable().clear();
      })
      .Case([](tensor::PadOp pad) {
        pad.setStaticLow(numbers(pad.getMixedLowPad()));
        pad.setStaticHigh(numbers(pad.getMixedHighPad()));
        pad.getLowMutable().clear();
        pad.getHighMutable().clear();
      })
      .Case([](tensor::ExtractSliceOp slice) {
        if (slice->getNumOperands() > 1)
          readByIndex(slice);
      });
}

} // namespace

OwningOpRef<KernelOp> atTypicalSizes(KernelOp kernel) {
  OwningOpRef<KernelOp> copy = kernel.clone();
  copy->walk([](ExtentOp op) {
    OpBuilder builder(op);
    op.replaceAllUsesWith(Value(arith::ConstantIndexOp::create(
        builder, op.getLoc(), op.getExtent().getValue().typical())));
    op.erase();
  });
  AttrTypeReplacer replacer;
  replacer.addReplacement([](RankedTensorType type) {
    return RankedTensorType::get(typicalOf(shapeOf(type)),
                                 type.getElementType());
  });
  replacer.recursivelyReplaceElementsIn(*copy, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  copy->walk(dropSizeOperands);
  return copy;
}

} // namespace mlir::tw
