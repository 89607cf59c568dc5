// A last bit matters where a float meets a step: a floor, a cast to an integer
// or a comparison. Two freedoms of a device could change it there:
//
// - A division or a square root may be a few ulps off, which makes
//   floor(41 / 41.0f) zero. Those that feed a step are marked as exact.
// - A value that is computed twice may come out in two ways, so that no element
//   equals its row's maximum. A tensor that is compared with another, and has a
//   second use, is marked as stored.

#include "compiler/Formula/Constants.h"
#include "compiler/Formula/Structured.h"
#include "compiler/Graph/TensorOps.h"
#include "compiler/Passes.h"
#include "dialects/Tilewright.h"

namespace mlir::tw {

#define GEN_PASS_DEF_PINROUNDINGS
#include "compiler/Passes.h.inc"

namespace {

using namespace arith;

/// The tensor that `scalar` is an element of, if it is an argument of a body.
Value tensorBehind(Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  auto generic =
      argument ? dyn_cast<linalg::GenericOp>(argument.getOwner()->getParentOp())
               : linalg::GenericOp();
  return generic ? generic.getMatchingOpOperand(argument)->get() : Value();
}

bool isZero(Value scalar) {
  Value tensor = tensorBehind(scalar);
  return tensor ? isZeros(tensor) : matchPattern(scalar, m_AnyZeroFloat());
}

bool testsEquality(CmpFOp test) {
  using enum CmpFPredicate;
  return llvm::is_contained({OEQ, ONE, UEQ, UNE}, test.getPredicate());
}

/// A test of a sign or for a NaN is none: activations are full of them, and
/// agree on both sides of zero.
bool isStep(Operation *op) {
  if (auto test = dyn_cast<CmpFOp>(op))
    return test.getLhs() != test.getRhs() &&
           (testsEquality(test) || llvm::none_of(op->getOperands(), isZero));
  return isa<FPToSIOp, FPToUIOp, RemFOp, math::FloorOp, math::CeilOp,
             math::RoundOp, math::RoundEvenOp, math::TruncOp>(op);
}

/// Whether the result is as exact as the operands are. No two devices agree on
/// the last bit of a sum of products, or of a function such as exp.
bool passesOn(Operation *op) {
  if (isa<AddFOp>(op) && isReduction(op->getParentOp()))
    return false;
  return isa<ArithDialect, tensor::TensorDialect, linalg::LinalgDialect>(
             op->getDialect()) ||
         isa<math::AbsFOp, math::CopySignOp, math::SqrtOp, ScatterOp>(op);
}

void markExact(func::FuncOp function) {
  llvm::SetVector<Value> reached;
  function.walk([&](Operation *op) {
    if (isStep(op))
      reached.insert_range(op->getOperands());
  });
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    Operation *op = value.getDefiningOp();
    if (!isa<FloatType>(getElementTypeOrSelf(value)))
      continue;
    if (Value tensor = tensorBehind(value))
      reached.insert(tensor);
    else if (auto generic = dyn_cast_if_present<linalg::GenericOp>(op))
      reached.insert_range(generic.getBody()->back().getOperands());
    else if (op && passesOn(op))
      reached.insert_range(op->getOperands());
    if (isa_and_present<DivFOp, math::SqrtOp>(op) && value.getType().isF32())
      op->setAttr(exactAttrName, UnitAttr::get(op->getContext()));
  }
}

void markStored(CmpFOp test) {
  SmallVector<Value> tensors;
  for (Value side : test->getOperands())
    if (Value tensor = tensorBehind(side); tensor && !isUniform(tensor))
      tensors.push_back(tensor);
  if (tensors.size() < 2 || tensors[0] == tensors[1])
    return;
  for (Value tensor : tensors) {
    bool isShared = !tensor.hasOneUse();
    Operation *op = tensor.getDefiningOp();
    for (; op && isView(op); op = tensor.getDefiningOp()) {
      tensor = op->getOperand(0);
      isShared |= !tensor.hasOneUse();
    }
    if (isShared && isa_and_present<linalg::GenericOp, tensor::ConcatOp>(op))
      op->setAttr(storedAttrName, UnitAttr::get(op->getContext()));
  }
}

struct PinRoundings : impl::PinRoundingsBase<PinRoundings> {
  void runOnOperation() override {
    markExact(getOperation());
    getOperation().walk(markStored);
  }
};

} // namespace
} // namespace mlir::tw
