// MLIR's SPIR-V dialect lacks some of OpenCL's functions. Vulkan lacks more,
// leaves others undefined on part of their domain, and allows its trigonometry
// an error of 2^-11. The formulas here follow C at zero, infinity and NaN.

#include "compiler/Kernel/Approximations.h"
#include "compiler/Target/Number.h"
#include "compiler/Target/Spirv/Stages.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <fmt/format.h>

#include <numbers>

namespace mlir::tw::spv {
namespace {

using std::numbers::ln2;

/// Past this, x^2 + 1 and x^2 - 1 round to x^2.
constexpr double large = 1e9;

Number abs(const Number &x) { return x.apply<math::AbsFOp>(); }
Number floor(const Number &x) { return x.apply<math::FloorOp>(); }
Number log(const Number &x) { return x.apply<math::LogOp>(); }
Number sqrt(const Number &x) { return x.apply<math::SqrtOp>(); }
Number exp(const Number &x) { return {x.builder(), emitExp(x.builder(), x)}; }
Number trunc(const Number &x) {
  return (x < 0).choose(x.apply<math::CeilOp>(), floor(x));
}
Number isNegative(const Number &x) { return (x < 0) | (x.like(1) / x < 0); }
Number copySign(const Number &size, const Number &sign) {
  return isNegative(sign).choose(-abs(size), abs(size));
}

/// Dividing by what was really added to one cancels the rounding of the sum.
Number log1p(const Number &x) {
  Number sum = x + 1;
  return (sum.equals(1) | sum.equals(HUGE_VAL))
      .choose(x, log(sum) * (x / (sum - 1)));
}

Number expm1(const Number &x) {
  Number power = exp(x);
  return power.equals(1).choose(
      x, (abs(x) < 1).choose((power - 1) * (x / log(power)), power - 1));
}

/// Half of exp(x), which overflows later than exp(x) does.
Number halfExp(const Number &x) {
  Number root = exp(x * 0.5);
  return root * 0.5 * root;
}

Number sinh(const Number &x) {
  Number t = expm1(abs(x));
  return copySign(
      (abs(x) < 20).choose((t + t / (t + 1)) * 0.5, halfExp(abs(x))), x);
}

Number cosh(const Number &x) {
  Number half = halfExp(abs(x));
  return half + x.like(0.25) / half;
}

Number asinh(const Number &x) {
  Number a = abs(x);
  return copySign((a > large).choose(log(a) + ln2,
                                     log1p(a + a * a / (sqrt(a * a + 1) + 1))),
                  x);
}

Number acosh(const Number &x) {
  Number t = x - 1;
  return (x >= 1).choose(
      (x > large).choose(log(x) + ln2, log1p(t + sqrt(t * (t + 2)))), NAN);
}

Number atanh(const Number &x) {
  return copySign(log1p(abs(x) * 2 / (x.like(1) - abs(x))) * 0.5, x);
}

Number asin(const Number &x) {
  Number one = x.like(1);
  return (one >= abs(x))
      .choose((x / sqrt((one - x) * (x + 1))).apply<math::AtanOp>(), NAN);
}

Number acos(const Number &x) {
  Number one = x.like(1);
  return (one >= abs(x))
      .choose(sqrt((one - x) / (x + 1)).apply<math::AtanOp>() * 2, NAN);
}

/// An angle as a number of right angles, from 0 to 3, and what is left.
struct Angle {
  Number quadrant;
  Number rest;
};

/// The right angle is taken away in three parts, of which the first two are
/// short enough to multiply exactly.
Angle reduceSmall(const Number &x) {
  constexpr double right = std::numbers::pi / 2;
  constexpr double high = int(right * 0x1p7) * 0x1p-7;
  constexpr double middle = int((right - high) * 0x1p19) * 0x1p-19;
  Number count = (x * (1 / right)).apply<math::RoundEvenOp>();
  return {count - floor(count * 0.25) * 4,
          x - count * high - count * middle - count * (right - high - middle)};
}

/// Of the binary digits of 1 / 2pi, those that x's exponent moves before the
/// point give whole turns. The next 64, times its significand, give the
/// fraction of a turn.
Angle reduceLarge(const Number &x) {
  constexpr std::array<uint64_t, 4> digits{
      0, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410};
  CodeBuilder &code = x.builder();
  Builder &b = code.builder;
  Number bits = x.castTo<arith::BitcastOp>(b.getI32Type())
                    .castTo<arith::ExtUIOp>(b.getI64Type());
  Number place = ((bits >> 23) & 0xff) - (127 + 23 - 64);
  auto wordAt = [&](size_t first) {
    auto word = [&](size_t at) {
      return Number(code, code.widen(code.constant(b.getI64IntegerAttr(
                                         int64_t(digits[first + at]))),
                                     widthOf(x)));
    };
    return (place < 64).choose(word(0), (place < 128).choose(word(1), word(2)));
  };
  Number shift = place & 63;
  Number turn = ((bits & 0x7fffff) | 0x800000) *
                ((wordAt(0) << shift) | ((wordAt(1) >> 1) >> (shift ^ 63)));
  Number fraction = (turn >> 32).castTo<arith::TruncIOp>(b.getI32Type());
  fraction = (x < 0).choose(fraction.like(0) - fraction, fraction);
  Number quadrant = (fraction + (1 << 29)) >> 30;
  return {quadrant.castTo<arith::SIToFPOp>(x.element()),
          (fraction - (quadrant << 30)).castTo<arith::SIToFPOp>(x.element()) *
              (std::numbers::pi * 0x1p-31)};
}

/// The sine of x plus `quarters` right angles.
Number sine(const Number &x, double quarters) {
  Angle near = reduceSmall(x);
  Angle far = reduceLarge(x);
  Number isFar = (abs(x) > 4096) & (abs(x) < HUGE_VAL);
  Number r = isFar.choose(far.rest, near.rest);
  auto series = [&](int last) {
    Number sum = x.like(1);
    for (int n = last; n > 1; n -= 2)
      sum = x.like(1) - sum * (r * r) * (1.0 / (n * (n - 1)));
    return sum;
  };
  Number quadrant = isFar.choose(far.quadrant, near.quadrant) + quarters;
  Number value = (quadrant.equals(1) | quadrant.equals(3))
                     .choose(series(10), series(9) * r);
  return (quadrant.equals(2) | quadrant.equals(3)).choose(-value, value);
}

/// Small whole powers are products, so that they are exact where they can be.
Number pow(const Number &x, const Number &y) {
  constexpr int exactBits = 6;
  Number product = x.like(1);
  Number square = abs(x);
  Number rest = abs(y);
  for (int bit = 0; bit < exactBits; ++bit) {
    Number half = floor(rest * 0.5);
    product = (rest > half * 2).choose(product * square, product);
    square = square * square;
    rest = half;
  }
  Number isWhole = floor(y).equals(y);
  Number size =
      (isWhole & rest.equals(0))
          .choose((y < 0).choose(x.like(1) / product, product),
                  abs(x).equals(1).choose(x.like(1), exp(y * log(abs(x)))));
  Number isOdd = isWhole & (y > floor(y * 0.5) * 2);
  Number isReal = isWhole | ((x < 0) & (x > -HUGE_VAL)) ^ 1;
  return isReal.choose((isOdd & isNegative(x)).choose(-size, size), NAN);
}

/// Runs `step` on two values `count` times.
std::pair<Number, Number>
repeat(int64_t count, const Number &first, const Number &second,
       function_ref<Values(const Number &, const Number &)> step) {
  CodeBuilder &code = first.builder();
  Values last = code.inChunks(count, 1, {first, second},
                              [&](const Index &, int64_t, const Values &now) {
                                return step({code, now[0]}, {code, now[1]});
                              });
  return {{code, last[0]}, {code, last[1]}};
}

/// Long division, in which every step is exact.
Number fmod(const Number &x, const Number &y) {
  int64_t binades = x.element().isF32() ? 278 : 2099;
  Number unit = abs(y);
  auto [rest, divisor] =
      repeat(binades, abs(x), unit, [](const Number &r, const Number &d) {
        return Values{r, (r >= d * 2).choose(d * 2, d)};
      });
  rest =
      repeat(binades, rest, divisor, [&](const Number &r, const Number &d) {
        return Values{(r >= d).choose(r - d, r), (d > unit).choose(d * 0.5, d)};
      }).first;
  return ((unit > 0) & (abs(x) < HUGE_VAL)).choose(copySign(rest, x), NAN);
}

/// The quotient's bits enter `x` as its own leave for the remainder.
Number divide(const Number &x, const Number &y, bool wantsRemainder) {
  auto [quotient, remainder] =
      repeat(64, x, x.like(0), [&](const Number &q, const Number &r) {
        Number raised = (r << 1) | (q >> 63);
        Number fits = (raised >= y) | (r >> 63).equals(1);
        return Values{fits.choose((q << 1) | 1, q << 1),
                      fits.choose(raised - y, raised)};
      });
  return wantsRemainder ? remainder : quotient;
}

Number divideSigned(const Number &x, const Number &y) {
  auto signOf = [](const Number &n) { return n.apply<arith::ShRSIOp>(63); };
  auto withSign = [](const Number &n, const Number &sign) {
    return (n ^ sign) - sign;
  };
  return withSign(divide(withSign(x, signOf(x)), withSign(y, signOf(y)),
                         /*wantsRemainder=*/false),
                  signOf(x) ^ signOf(y));
}

/// MLIR's approximation takes a subnormal number for the least normal one. Its
/// bits count multiples of 2^-149, whether or not the device would flush it.
Number logOfAnySize(const Number &x) {
  Number bits = x.castTo<arith::BitcastOp>(x.builder().builder.getI32Type());
  Number isSubnormal = bits < 0x800000;
  return log(isSubnormal.choose(bits.castTo<arith::SIToFPOp>(x.element()), x)) -
         isSubnormal.choose(x.like(149 * ln2), 0);
}

Number anyLane(const Number &flags) {
  CodeBuilder &code = flags.builder();
  Number found(code, code.lane(flags, 0));
  for (int64_t lane = 1; lane < widthOf(flags); ++lane)
    found = found | Number(code, code.lane(flags, lane));
  return found;
}

/// SPIR-V's booleans are no integers.
Value expandLogic(Operation *op, ArrayRef<Number> x) {
  return TypeSwitch<Operation *, Value>(op)
      .Case<arith::MaxUIOp, arith::MinSIOp>([&](auto) { return x[0] | x[1]; })
      .Case<arith::MinUIOp, arith::MaxSIOp, arith::MulIOp>(
          [&](auto) { return x[0] & x[1]; })
      .Case<arith::AddIOp, arith::SubIOp>([&](auto) { return x[0] ^ x[1]; })
      .Case([&](vector::ReductionOp) { return anyLane(x[0]); })
      .Default(Value());
}

Value expandForBoth(Operation *op, ArrayRef<Number> x) {
  if (x[0].element().isInteger(1))
    return expandLogic(op, x);
  return TypeSwitch<Operation *, Value>(op)
      // MLIR's pattern takes the lowest integer for a positive one.
      .Case([&](arith::RemSIOp) {
        return x[0] - x[0].apply<arith::DivSIOp>(x[1]) * x[1];
      })
      .Case([&](math::TruncOp) { return trunc(x[0]); })
      .Case([&](math::CopySignOp) { return copySign(x[0], x[1]); })
      .Case(
          [&](math::Exp2Op) { return x[0].like(2).apply<math::PowFOp>(x[0]); })
      .Case([&](math::Log2Op) { return log(x[0]) / ln2; })
      .Case([&](math::Log10Op) { return log(x[0]) / std::numbers::ln10; })
      .Case([&](math::Log1pOp) { return log1p(x[0]); })
      .Case([&](math::ExpM1Op) { return expm1(x[0]); })
      .Case([&](math::CbrtOp) {
        return copySign(abs(x[0]).apply<math::PowFOp>(1.0 / 3), x[0]);
      })
      // Drivers that assume there is no NaN still honour a test for one.
      .Case([&](arith::CmpFOp test) {
        bool seeksNaN = test.getLhs() == test.getRhs() &&
                        test.getPredicate() == arith::CmpFPredicate::UNE;
        return seeksNaN ? x[0].isNaN() : Value();
      })
      .Default(Value());
}

Value expandForVulkan(Operation *op, ArrayRef<Number> x) {
  if (x[0].element().isInteger(64) && isa<arith::DivUIOp, arith::RemUIOp>(op))
    return divide(x[0], x[1], isa<arith::RemUIOp>(op));
  if (x[0].element().isInteger(64) && isa<arith::DivSIOp>(op))
    return divideSigned(x[0], x[1]);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::RemFOp) { return fmod(x[0], x[1]); })
      .Case([&](math::RoundOp) {
        Number whole = trunc(x[0]);
        return (abs(x[0] - whole) >= 0.5)
            .choose(whole + copySign(x[0].like(1), x[0]), whole);
      })
      .Case([&](math::PowFOp) { return pow(x[0], x[1]); })
      .Case([&](math::SinOp) { return sine(x[0], 0); })
      .Case([&](math::CosOp) { return sine(x[0], 1); })
      .Case([&](math::TanOp) { return sine(x[0], 0) / sine(x[0], 1); })
      .Case([&](math::AsinOp) { return asin(x[0]); })
      .Case([&](math::AcosOp) { return acos(x[0]); })
      .Case([&](math::SinhOp) { return sinh(x[0]); })
      .Case([&](math::CoshOp) { return cosh(x[0]); })
      .Case([&](math::AsinhOp) { return asinh(x[0]); })
      .Case([&](math::AcoshOp) { return acosh(x[0]); })
      .Case([&](math::AtanhOp) { return atanh(x[0]); })
      .Default(Value());
}

bool isLacking(Operation *op, const Profile &profile) {
  auto isDouble = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  if (llvm::none_of(op->getOperandTypes(), isDouble) &&
      llvm::none_of(op->getResultTypes(), isDouble))
    return false;
  if (!profile.isVulkan())
    return isa<math::ErfcOp>(op);
  return isa<arith::BitcastOp>(op) ||
         (isa<math::MathDialect>(op->getDialect()) &&
          !isa<math::AbsFOp, math::CeilOp, math::CopySignOp, math::FloorOp,
               math::FmaOp, math::RoundEvenOp, math::RoundOp, math::RsqrtOp,
               math::SqrtOp, math::TruncOp>(op));
}

SmallVector<Operation *> arithmeticOf(gpu::GPUFuncOp function) {
  SmallVector<Operation *> all;
  function.walk([&](Operation *op) {
    if ((isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
         isa<vector::ReductionOp>(op)) &&
        op->getNumOperands() > 0)
      all.push_back(op);
  });
  return all;
}

} // namespace

void expandOperations(gpu::GPUFuncOp function, const Profile &profile) {
  for (Operation *op : arithmeticOf(function))
    if (isLacking(op, profile))
      throw Unsupported(fmt::format("{} has no {} of f64",
                                    tilewright::formatName(profile.format),
                                    op->getName().stripDialect().str()));

  auto isApproximated = [&](StringRef name) {
    return name == "math.erfc" ||
           (profile.isVulkan() &&
            llvm::is_contained({"math.atan", "math.atan2", "math.log"}, name));
  };
  RewritePatternSet list(function.getContext());
  populateMathPolynomialApproximationPatterns(list, isApproximated);
  FrozenRewritePatternSet approximations(std::move(list));
  // An expansion may use operations that need one in turn.
  for (bool changed = true; std::exchange(changed, false);) {
    for (Operation *op : arithmeticOf(function))
      changed |= isApproximated(op->getName().getStringRef()) ||
                 replaceOperation(op, [&](ArrayRef<Number> x) {
                   Value result = expandForBoth(op, x);
                   return result || !profile.isVulkan()
                              ? result
                              : expandForVulkan(op, x);
                 });
    if (profile.isVulkan())
      function.walk([](math::LogOp op) {
        replaceOperation(op,
                         [](ArrayRef<Number> x) { return logOfAnySize(x[0]); });
      });
    if (changed)
      walkAndApplyPatterns(function, approximations);
  }
}

} // namespace mlir::tw::spv
