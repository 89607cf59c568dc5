// Most operations are copied without their flags. Casts follow the types that
// values are held in, and the rest are spelt out.

#include "compiler/Import/Mlir/ScalarOps.h"

#include "compiler/Import/Builder/Checks.h"
#include "compiler/Import/Mlir/Scope.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tw {
namespace {

using namespace arith;

bool isPlainFloatOp(Operation *op) {
  using namespace math;
  return isa<AddFOp, SubFOp, MulFOp, DivFOp, RemFOp, NegFOp, MaximumFOp,
             MinimumFOp, MaxNumFOp, MinNumFOp, AbsFOp, AcosOp, AcoshOp, AsinOp,
             AsinhOp, AtanOp, Atan2Op, AtanhOp, CbrtOp, CeilOp, CopySignOp,
             CosOp, CoshOp, ErfOp, ErfcOp, ExpOp, Exp2Op, ExpM1Op, FloorOp,
             LogOp, Log10Op, Log1pOp, Log2Op, PowFOp, RoundOp, RoundEvenOp,
             RsqrtOp, SinOp, SinhOp, SqrtOp, TanOp, TanhOp, TruncOp>(op);
}

bool isPlainIntegerOp(Operation *op, Type type) {
  return isa<AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp, MaxUIOp, MinUIOp>(
             op) ||
         (!type.isInteger(1) && isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, MaxSIOp,
                                    MinSIOp, ShLIOp, ShRSIOp, ShRUIOp>(op));
}

class ScalarEmitter {
public:
  ScalarEmitter(Graph &graph, Operation *op)
      : b(graph.builder), op(op),
        type(graph.scalarType(elementTypeOf(op->getResult(0).getType()))) {}

  Value emit(ValueRange x) {
    if (isPlainFloatOp(op) || isPlainIntegerOp(op, type) || isa<SelectOp>(op))
      return b.create(b.getLoc(), op->getName().getIdentifier(), x, type)
          ->getResult(0);
    if (auto comparison = dyn_cast<CmpIOp>(op))
      return compare(comparison.getPredicate(), x[0], x[1]);
    if (auto comparison = dyn_cast<CmpFOp>(op))
      return compare(comparison.getPredicate(), x[0], x[1]);
    if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
      return evaluate(apply.getMap().getResult(0), x,
                      apply.getMap().getNumDims());
    if (Value converted = convert(x))
      return converted;
    return isa<FloatType>(x.front().getType()) ? expandFloat(x)
                                               : expandInteger(x);
  }

private:
  Value integer(int64_t value) { return ConstantIntOp::create(b, type, value); }

  Value compare(CmpIPredicate predicate, Value left, Value right) {
    return CmpIOp::create(b, predicate, left, right);
  }

  Value compare(CmpFPredicate predicate, Value left, Value right) {
    if (predicate == CmpFPredicate::AlwaysFalse ||
        predicate == CmpFPredicate::AlwaysTrue)
      return ConstantOp::create(
          b, b.getBoolAttr(predicate == CmpFPredicate::AlwaysTrue));
    return CmpFOp::create(b, predicate, left, right);
  }

  /// An f16 or a bf16 is held as an f32, so its width is not its source's.
  Value resizeFloat(Value x, Type to) {
    if (x.getType() == to)
      return x;
    if (x.getType().getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth())
      return ExtFOp::create(b, to, x);
    return TruncFOp::create(b, to, x);
  }

  Value resizeInteger(Value x, bool isSigned) {
    if (x.getType() == type)
      return x;
    if (x.getType().getIntOrFloatBitWidth() > type.getIntOrFloatBitWidth())
      return TruncIOp::create(b, type, x);
    return isSigned ? Value(ExtSIOp::create(b, type, x))
                    : ExtUIOp::create(b, type, x);
  }

  /// The type that a value of the file's type `source` is stored in.
  Type stored(Value source) {
    return toMlirType(elementTypeOf(source.getType()), b.getContext());
  }

  Value rounded(Value x) {
    return resizeFloat(resizeFloat(x, stored(op->getResult(0))), type);
  }

  Value bitcast(Value x) {
    if (isa<FloatType>(x.getType()))
      x = resizeFloat(x, stored(op->getOperand(0)));
    x = b.createOrFold<BitcastOp>(stored(op->getResult(0)), x);
    return isa<FloatType>(type) ? resizeFloat(x, type) : x;
  }

  /// Null if the operation is not a cast.
  Value convert(ValueRange x) {
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](ExtFOp) { return resizeFloat(x[0], type); })
        .Case([&](TruncFOp narrow) {
          require(narrow.getRoundingmode().value_or(
                      RoundingMode::to_nearest_even) ==
                      RoundingMode::to_nearest_even,
                  "arith.truncf can only round to_nearest_even");
          return rounded(resizeFloat(x[0], type));
        })
        .Case<ExtSIOp, TruncIOp, IndexCastOp>(
            [&](auto) { return resizeInteger(x[0], true); })
        .Case<ExtUIOp, IndexCastUIOp>(
            [&](auto) { return resizeInteger(x[0], false); })
        .Case<SIToFPOp, UIToFPOp>(
            [&]<typename Op>(Op) { return rounded(Op::create(b, type, x[0])); })
        .Case<FPToSIOp, FPToUIOp>([&]<typename Op>(Op) -> Value {
          if (type.isInteger(1))
            return resizeInteger(Op::create(b, b.getI32Type(), x[0]), true);
          return Op::create(b, type, x[0]);
        })
        .Case<BitcastOp, tensor::BitcastOp>([&](auto) { return bitcast(x[0]); })
        .Case([&](UnrealizedConversionCastOp) {
          require(x.size() == 1 &&
                      stored(op->getOperand(0)) == stored(op->getResult(0)),
                  "unrealized_conversion_cast may only change signedness");
          return x[0];
        })
        .Default(Value());
  }

  Value expandFloat(ValueRange x) {
    Type real = x[0].getType();
    auto againstInfinity = [&](CmpFPredicate predicate) {
      return compare(predicate, math::AbsFOp::create(b, x[0]),
                     ConstantOp::create(b, b.getFloatAttr(real, INFINITY)));
    };
    if (isa<math::FmaOp>(op))
      return AddFOp::create(b, MulFOp::create(b, x[0], x[1]), x[2]);
    if (isa<math::FPowIOp>(op))
      return math::PowFOp::create(b, x[0], SIToFPOp::create(b, real, x[1]));
    if (isa<math::ClampFOp>(op))
      return MaximumFOp::create(b, MinimumFOp::create(b, x[0], x[2]), x[1]);
    if (isa<math::IsNaNOp>(op))
      return compare(CmpFPredicate::UNO, x[0], x[0]);
    if (isa<math::IsInfOp>(op))
      return againstInfinity(CmpFPredicate::OEQ);
    if (isa<math::IsFiniteOp>(op))
      return againstInfinity(CmpFPredicate::OLT);
    refuseOperation(op);
  }

  /// Rounds down if `step` is -1, and up if it is 1.
  Value divide(Value left, Value right, int64_t step) {
    Value rest = RemSIOp::create(b, left, right);
    Value onThatSide =
        compare(step < 0 ? CmpIPredicate::slt : CmpIPredicate::sge,
                XOrIOp::create(b, rest, right), integer(0));
    Value moves = AndIOp::create(
        b, compare(CmpIPredicate::ne, rest, integer(0)), onThatSide);
    return AddIOp::create(
        b, DivSIOp::create(b, left, right),
        SelectOp::create(b, moves, integer(step), integer(0)));
  }

  /// Halves the bits in question at each step.
  Value countLeadingZeros(Value x) {
    Value count = integer(type.getIntOrFloatBitWidth());
    for (int64_t bits = type.getIntOrFloatBitWidth() / 2; bits > 0; bits /= 2) {
      Value high = ShRUIOp::create(b, x, integer(bits));
      Value isSet = compare(CmpIPredicate::ne, high, integer(0));
      count = SelectOp::create(b, isSet,
                               SubIOp::create(b, count, integer(bits)), count);
      x = SelectOp::create(b, isSet, high, x);
    }
    return SubIOp::create(b, count, x);
  }

  Value expandInteger(ValueRange x) {
    require(!x[0].getType().isInteger(1), "{} is not supported on i1",
            op->getName().getStringRef().str());
    if (isa<math::CountLeadingZerosOp>(op))
      return countLeadingZeros(x[0]);
    if (isa<math::AbsIOp>(op))
      return MaxSIOp::create(b, x[0], SubIOp::create(b, integer(0), x[0]));
    if (isa<FloorDivSIOp, CeilDivSIOp>(op))
      return divide(x[0], x[1], isa<FloorDivSIOp>(op) ? -1 : 1);
    if (!isa<CeilDivUIOp>(op))
      refuseOperation(op);
    Value inexact =
        compare(CmpIPredicate::ne, RemUIOp::create(b, x[0], x[1]), integer(0));
    return AddIOp::create(b, DivUIOp::create(b, x[0], x[1]),
                          resizeInteger(inexact, false));
  }

  /// The first `dims` of `x` are dimensions, and the others are symbols.
  Value evaluate(AffineExpr expr, ValueRange x, unsigned dims) {
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      return x[dim.getPosition()];
    if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
      return x[dims + symbol.getPosition()];
    if (auto constant = dyn_cast<AffineConstantExpr>(expr))
      return integer(constant.getValue());
    auto binary = cast<AffineBinaryOpExpr>(expr);
    Value left = evaluate(binary.getLHS(), x, dims);
    Value right = evaluate(binary.getRHS(), x, dims);
    switch (expr.getKind()) {
    case AffineExprKind::Add:
      return AddIOp::create(b, left, right);
    case AffineExprKind::Mul:
      return MulIOp::create(b, left, right);
    case AffineExprKind::FloorDiv:
      return divide(left, right, -1);
    case AffineExprKind::CeilDiv:
      return divide(left, right, 1);
    default:
      return SubIOp::create(b, left,
                            MulIOp::create(b, divide(left, right, -1), right));
    }
  }

  ImplicitLocOpBuilder &b;
  Operation *op;
  /// What the result is held in.
  Type type;
};

} // namespace

Value emitScalar(Graph &graph, Operation *op, ValueRange operands) {
  if (op->getNumResults() != 1 || op->getNumRegions() != 0 ||
      (operands.empty() && !isa<affine::AffineApplyOp>(op)))
    refuseOperation(op);
  SmallVector<Value> values(operands);
  if (isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, FloorDivSIOp, CeilDivSIOp,
          CeilDivUIOp>(op))
    values[1] = emitDivisorCheck(graph.builder, values[1]);
  return ScalarEmitter(graph, op).emit(values);
}

Value emitAssertion(ImplicitLocOpBuilder &builder, Operation *op, Value holds,
                    Value value) {
  Value fails = XOrIOp::create(
      builder, holds, ConstantOp::create(builder, builder.getBoolAttr(true)));
  return emitCheck(builder, value, fails,
                   "the assertion fails: " +
                       cast<cf::AssertOp>(op).getMsg().str());
}

void refuseOperation(Operation *op) {
  refuse("{} is not supported{}", op->getName().getStringRef().str(),
         isa<func::FuncOp>(op->getParentOp()) ? "" : " here");
}

} // namespace mlir::tw
