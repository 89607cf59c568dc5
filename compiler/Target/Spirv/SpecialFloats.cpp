// Hardware carries a NaN or an infinity through arithmetic by itself. It is the
// driver's compiler that turns `!(x < y)` into `x >= y`, or drops a comparison
// with infinity. It knows nothing of the floats behind integers.

#include "compiler/Target/Number.h"
#include "compiler/Target/Spirv/Stages.h"
#include "runtime/Package/Features.h"

namespace mlir::tw::spv {
namespace {

using namespace arith;

std::optional<double> constantOf(Value x) {
  if (auto lanes = x.getDefiningOp<vector::BroadcastOp>())
    x = lanes.getSource();
  FloatAttr number;
  if (!matchPattern(x, m_Constant(&number)))
    return std::nullopt;
  return number.getValueAsDouble();
}

struct Bits {
  explicit Bits(const Number &x)
      : width(x.element().getIntOrFloatBitWidth()),
        all(x.castTo<BitcastOp>(x.builder().builder.getIntegerType(width))),
        size(all & llvm::maxIntN(width)) {}

  Number isNaN() const { return size > (width == 16 ? 0x7c00 : 0x7f800000); }

  /// An unsigned integer that sorts as the float does.
  Number rank() const {
    Number zero = all.like(double(llvm::maxIntN(width)));
    return all.equals(size).choose(zero + size, zero - size);
  }

  unsigned width;
  Number all;
  Number size;
};

/// `result`, or `otherwise` where `x` is a NaN.
Number unlessNaN(const Number &x, const Number &otherwise,
                 const Number &result) {
  if (std::optional<double> known = constantOf(x))
    return std::isnan(*known) ? otherwise : result;
  return Bits(x).isNaN().choose(otherwise, result);
}

Number compare(CmpFOp op, const Number &x, const Number &y) {
  StringRef name = stringifyEnum(op.getPredicate());
  CodeBuilder &code = x.builder();
  Number unordered(
      code,
      code.widen(code.constant(code.builder.getBoolAttr(name.front() == 'u')),
                 widthOf(x)));
  auto isInfinite = [](Value side) {
    return std::isinf(constantOf(side).value_or(0));
  };
  Number ordered(code, op);
  if (name == "ord" || name == "uno") {
    ordered = unordered ^ 1;
  } else if (isInfinite(x) || isInfinite(y)) {
    StringRef relation = name.drop_front();
    bool isEquality = relation == "eq" || relation == "ne";
    Value left = Bits(x).rank();
    ordered = {code,
               CmpIOp::create(code.builder,
                              *symbolizeCmpIPredicate(
                                  ((isEquality ? "" : "u") + relation).str()),
                              left, Bits(y).rank())};
  } else {
    ordered = {code, CmpFOp::create(code.builder, op.getPredicate(), x, y)};
  }
  return unlessNaN(x, unordered, unlessNaN(y, unordered, ordered));
}

Value testBits(Operation *op, ArrayRef<Number> x) {
  auto extreme = [&] {
    return (isa<MaximumFOp, MaxNumFOp>(op) ? x[0] > x[1] : x[0] < x[1])
        .choose(x[0], x[1]);
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](CmpFOp test) { return compare(test, x[0], x[1]); })
      .Case<MaximumFOp, MinimumFOp>([&](auto) {
        return unlessNaN(x[0], x[0], unlessNaN(x[1], x[1], extreme()));
      })
      .Case<MaxNumFOp, MinNumFOp>([&](auto) {
        return unlessNaN(x[0], x[1], unlessNaN(x[1], x[0], extreme()));
      });
}

/// Vulkan leaves these undefined below zero, and the inverse at zero.
Value defineRoot(Operation *op, const Number &x) {
  Number root =
      isa<math::SqrtOp>(op)
          ? x.apply<math::SqrtOp>()
          : x.equals(0).choose(x.like(1) / x, x.apply<math::RsqrtOp>());
  return (x < 0).choose(x.like(NAN), root);
}

} // namespace

void guardSpecialFloats(gpu::GPUFuncOp function, const Profile &profile) {
  function.walk([](Operation *op) {
    if (isa<math::SqrtOp, math::RsqrtOp>(op))
      replaceOperation(
          op, [&](ArrayRef<Number> x) { return defineRoot(op, x[0]); });
  });
  // No profile promises the controls for f16, and an f64 has no bits to test.
  bool controlsF32 = profile.has(tilewright::feature::vulkanSpecialFloats);
  function.walk([&](Operation *op) {
    if (!isa<CmpFOp, MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp>(op))
      return;
    Type type = getElementTypeOrSelf(op->getOperand(0));
    if (type.isF16() || (type.isF32() && !controlsF32))
      replaceOperation(op, [&](ArrayRef<Number> x) { return testBits(op, x); });
  });
}

} // namespace mlir::tw::spv
