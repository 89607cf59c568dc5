// The coefficients are minimax fits of the relative error, found by iteratively
// reweighted least squares, or else Taylor's.

#include "compiler/Kernel/Approximations.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

namespace mlir::tw {
namespace {

using namespace arith;

/// Adding this leaves a rounded integer in the low bits.
constexpr double rounder = 0x1.8p23;

/// Arithmetic on values of one width.
class Floats {
public:
  Floats(CodeBuilder &code, Value model) : code(code), width(widthOf(model)) {}

  Value number(double value) {
    return code.widen(code.constant(code.builder.getF32FloatAttr(float(value))),
                      width);
  }

  Value integer(int32_t value) {
    return code.widen(code.constant(code.builder.getI32IntegerAttr(value)),
                      width);
  }

  template <typename Op, typename... Operands>
  Value make(Operands... operands) {
    return Op::create(code.builder, operands...);
  }

  Value above(Value x, double edge) {
    return make<CmpFOp>(CmpFPredicate::OGT, x, number(edge));
  }
  Value below(Value x, double edge) {
    return make<CmpFOp>(CmpFPredicate::OLT, x, number(edge));
  }
  Value replace(Value x, Value where, double by) {
    return make<SelectOp>(where, number(by), x);
  }

  /// The coefficients run from the constant term up.
  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = number(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = code.multiplyAdd(sum, x, number(coefficient));
    return sum;
  }

  /// x P(x^2) / Q(x^2), kept within -1 and 1, which it is exactly past `limit`.
  Value saturating(Value x, double limit, ArrayRef<double> p,
                   ArrayRef<double> q) {
    Value square = make<MulFOp>(x, x);
    Value numerator = make<MulFOp>(x, polynomial(square, p));
    Value y = make<DivFOp>(numerator, polynomial(square, q));
    y = replace(y, above(y, 1), 1);
    y = replace(y, below(y, -1), -1);
    y = replace(y, above(x, limit), 1);
    return replace(y, below(x, -limit), -1);
  }

private:
  CodeBuilder &code;
  int64_t width;
};

bool isF32(Value x) { return getElementTypeOrSelf(x).isF32(); }

/// exp(x) is 2^n exp(r), for the whole n that leaves r nearest to zero. Returns
/// exp(r), and an integer whose low bits are n plus `bias`.
std::pair<Value, Value> splitExp(CodeBuilder &code, Value x, int bias) {
  // The high part of ln 2 is short enough for its product with n to be exact.
  constexpr double ln2High = 0x1.62ep-1;
  Floats f(code, x);
  Value offset = f.number(rounder + bias);
  Value shifted = code.multiplyAdd(x, f.number(std::numbers::log2e), offset);
  Value n = f.make<SubFOp>(shifted, offset);
  Value r = code.multiplyAdd(n, f.number(-ln2High), x);
  r = code.multiplyAdd(n, f.number(ln2High - std::numbers::ln2), r);
  return {f.polynomial(r, {1, 1, 0.499999934, 0.166665201, 0.0416683942,
                           0.00836878066, 0.00138144664}),
          f.make<BitcastOp>(f.integer(0).getType(), shifted)};
}

/// `y` times the power of two whose biased exponent is in the low bits of
/// `exponent`. The shift drops all of the rounder's own bits.
Value scaled(CodeBuilder &code, Value y, Value exponent) {
  Floats f(code, y);
  return f.make<MulFOp>(
      y,
      f.make<BitcastOp>(y.getType(), f.make<ShLIOp>(exponent, f.integer(23))));
}

} // namespace

Value emitWeight(CodeBuilder &code, Value x) {
  if (!isF32(x))
    return math::ExpOp::create(code.builder, x);
  // There n is -127, whose power has the bits of zero.
  constexpr double lowest = -88;
  Floats f(code, x);
  auto [y, exponent] =
      splitExp(code, f.replace(x, f.below(x, lowest), lowest), 127);
  return scaled(code, y, exponent);
}

Value emitExp(CodeBuilder &code, Value x) {
  if (!isF32(x))
    return math::ExpOp::create(code.builder, x);
  Floats f(code, x);
  Value vanishes = f.below(x, -104);
  x = f.replace(x, vanishes, 0);
  auto [y, biased] = splitExp(code, f.replace(x, f.above(x, 89), 89), 2 * 127);
  // 2^n may lie outside f32 where the result does not, so it is applied in two
  // halves.
  Value half = f.make<ShRUIOp>(biased, f.integer(1));
  y = scaled(code, y, half);
  y = scaled(code, y, f.make<SubIOp>(biased, half));
  return f.replace(y, vanishes, 0);
}

Value emitExpM1(CodeBuilder &code, Value x) {
  if (!isF32(x))
    return math::ExpM1Op::create(code.builder, x);
  Floats f(code, x);
  Value series = f.polynomial(x, {1, 1. / 2, 1. / 6, 1. / 24, 1. / 120,
                                  1. / 720, 1. / 5040, 1. / 40320});
  return f.make<SelectOp>(f.below(f.make<math::AbsFOp>(x), 0.5),
                          f.make<MulFOp>(x, series),
                          f.make<SubFOp>(emitExp(code, x), f.number(1)));
}

/// Past 1, it is a right angle less that of the reciprocal.
Value emitAtan(CodeBuilder &code, Value x) {
  if (!isF32(x))
    return math::AtanOp::create(code.builder, x);
  Floats f(code, x);
  Value isSteep = f.above(f.make<math::AbsFOp>(x), 1);
  Value r = f.make<SelectOp>(isSteep, f.make<DivFOp>(f.number(1), x), x);
  Value y = f.make<MulFOp>(
      r,
      f.polynomial(f.make<MulFOp>(r, r),
                   {1, -0.333331527, 0.199937728, -0.142110551, 0.106660035,
                    -0.0755221164, 0.0432118265, -0.016367905, 0.00292068604}));
  Value right = f.replace(f.number(std::numbers::pi / 2), f.below(x, 0),
                          -std::numbers::pi / 2);
  return f.make<SelectOp>(isSteep, f.make<SubFOp>(right, y), y);
}

/// x is n right angles, and a rest of up to half of one.
Value emitWave(CodeBuilder &code, Value x, bool isCosine,
               function_ref<Value()> slow) {
  // Up to here, the product of n and each part but the last is exact.
  constexpr double largest = 8192;
  constexpr std::array rightAngle{0x1.92p0, 0x1.fb4p-12, 0x1.444p-24,
                                  0x1.68c234p-39};
  Floats f(code, x);
  auto quick = [&] {
    Value shifted = code.multiplyAdd(x, f.number(2 * std::numbers::inv_pi),
                                     f.number(rounder));
    Value n = f.make<SubFOp>(shifted, f.number(rounder));
    Value r = x;
    for (double part : rightAngle)
      r = code.multiplyAdd(n, f.number(-part), r);
    Value square = f.make<MulFOp>(r, r);
    Value sine = f.make<MulFOp>(
        r,
        f.polynomial(square, {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880}));
    Value cosine =
        f.polynomial(square, {1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320});
    Value quadrant =
        f.make<AddIOp>(f.make<BitcastOp>(f.integer(0).getType(), shifted),
                       f.integer(isCosine ? 1 : 0));
    auto has = [&](int32_t bit) {
      return f.make<CmpIOp>(CmpIPredicate::ne,
                            f.make<AndIOp>(quadrant, f.integer(bit)),
                            f.integer(0));
    };
    Value y = f.make<SelectOp>(has(1), cosine, sine);
    return Values{f.make<SelectOp>(has(2), f.make<NegFOp>(y), y)};
  };
  Value isLarge = f.make<CmpFOp>(CmpFPredicate::UGT, f.make<math::AbsFOp>(x),
                                 f.number(largest));
  return code
      .branch(
          f.make<vector::ReductionOp>(vector::CombiningKind::OR, isLarge),
          [&] { return Values{slow()}; }, quick)
      .front();
}

Value emitErf(CodeBuilder &code, Value x) {
  if (!isF32(x))
    return math::ErfOp::create(code.builder, x);
  return Floats(code, x).saturating(x, 3.92,
                                    {1.12837911, 0.19040677, 0.0527487658,
                                     0.00376563077, 0.000284883194,
                                     2.05008723e-06},
                                    {1, 0.502076328, 0.11410924, 0.0149692446,
                                     0.00116253912, 3.80917409e-05});
}

Value emitTanh(CodeBuilder &code, Value x) {
  if (!isF32(x))
    return math::TanhOp::create(code.builder, x);
  return Floats(code, x).saturating(
      x, 9.02, {1, 0.133797213, 0.00349403778, 2.05835295e-05, 1.33191325e-08},
      {1, 0.467130363, 0.025871085, 0.000328309776, 7.76204558e-07});
}

} // namespace mlir::tw
