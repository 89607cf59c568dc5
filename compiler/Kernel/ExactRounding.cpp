// The device's own result is only an estimate of the significand. Its residue
// is small, so integers of 32 bits give it exactly even where the products
// wrap, and the residue says how many steps away the nearest float lies. No
// quotient or root of two floats lies halfway between two others.

#include "compiler/Kernel/Lowering.h"
#include "compiler/Target/Number.h"

namespace mlir::tw {
namespace {

using namespace arith;

constexpr int32_t hiddenBit = 1 << 23;

struct Fields {
  explicit Fields(const Number &x)
      : bits(x.castTo<BitcastOp>(x.builder().builder.getI32Type())),
        exponent((bits >> 23) & 0xff),
        significand((bits & (hiddenBit - 1)) | hiddenBit) {}

  Number isNormal() const { return exponent - 1 < 254; }

  Number bits;
  Number exponent;
  Number significand;
};

Number asFloat(const Number &integer) {
  return integer.castTo<SIToFPOp>(integer.builder().builder.getF32Type());
}

Number asInteger(const Number &real) {
  return real.castTo<FPToSIOp>(real.builder().builder.getI32Type());
}

Number isNegative(const Number &integer) { return integer >= 0x1p31; }

/// The float of a sign, a biased exponent and a significand of 24 bits, or of
/// 2^24 after rounding up.
Number assemble(const Number &sign, const Number &exponent,
                const Number &significand) {
  return (sign | (((exponent - 1) << 23) + significand))
      .castTo<BitcastOp>(sign.builder().builder.getF32Type());
}

/// The integer nearest to a value that lies `residue(n) / slope(n)` above each
/// integer n. `residue` and `slope` make ties impossible.
Number nearest(Number n, function_ref<Number(const Number &)> residue,
               function_ref<Number(const Number &)> slope) {
  n = n + asInteger(
              (asFloat(residue(n)) / asFloat(slope(n))).apply<math::FloorOp>());
  // It is now the integer below the value, or one that is all but the value.
  return isNegative(slope(n) - (residue(n) << 1)).choose(n + 1, n);
}

Number divide(const Number &x, const Number &y) {
  Fields a(x);
  Fields b(y);
  Number isLess = a.significand < b.significand;
  Number top = isLess.choose(a.significand << 1, a.significand);
  Number significand = nearest(
      asInteger(asFloat(top) / asFloat(b.significand) * hiddenBit),
      [&](const Number &n) { return (top << 23) - n * b.significand; },
      [&](const Number &) { return b.significand; });
  Number exponent =
      a.exponent - b.exponent + isLess.choose(a.bits.like(126), 127);
  return (a.isNormal() & b.isNormal() & (exponent - 1 < 254))
      .choose(assemble((a.bits ^ b.bits) & 0x1p31, exponent, significand),
              x / y);
}

Number squareRoot(const Number &x) {
  Fields a(x);
  Number top =
      (a.exponent & 1).equals(1).choose(a.significand, a.significand << 1);
  Number significand = nearest(
      asInteger((asFloat(top) * hiddenBit).apply<math::SqrtOp>()),
      [&](const Number &n) { return (top << 23) - n * n; },
      [](const Number &n) { return (n << 1) + 1; });
  return (a.isNormal() & (a.bits < 0x1p31))
      .choose(assemble(a.bits.like(0), (a.exponent + 127) >> 1, significand),
              x.apply<math::SqrtOp>());
}

} // namespace

void roundExactly(gpu::GPUModuleOp module) {
  module.walk([](Operation *op) {
    if (op->hasAttr(exactAttrName))
      replaceOperation(op, [](ArrayRef<Number> x) {
        return x.size() == 2 ? divide(x[0], x[1]) : squareRoot(x[0]);
      });
  });
}

} // namespace mlir::tw
