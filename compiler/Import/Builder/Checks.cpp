// Emits tw.check only where nothing earlier can tell.

#include "compiler/Import/Builder/Checks.h"

#include "compiler/Import/Builder/Arithmetic.h"
#include "compiler/Import/Builder/IndexRanges.h"
#include "compiler/Import/Builder/Unknowns.h"
#include "dialects/Tilewright.h"

namespace mlir::tw {
namespace {

using namespace arith;

constexpr StringLiteral zeroDivisor = "an integer is divided by zero";

bool isKnown(const Tensor &x) {
  return x.size() <= maxKnownElements && x.isConstant();
}

/// `x` is an i64.
Value emitRangeCheck(ImplicitLocOpBuilder &b, Value x, int64_t lowest,
                     int64_t highest, StringRef what) {
  auto is = [&](CmpIPredicate predicate, int64_t edge) {
    return CmpIOp::create(b, predicate, x,
                          ConstantIntOp::create(b, x.getType(), edge));
  };
  Value isBelow = is(CmpIPredicate::slt, lowest);
  return emitCheck(
      b, x, OrIOp::create(b, isBelow, is(CmpIPredicate::sgt, highest)),
      fmt::format("expected {} from {} to {}, but one is out of range",
                  what.str(), lowest, highest));
}

} // namespace

Value emitCheck(ImplicitLocOpBuilder &builder, Value value, Value fails,
                StringRef complaint) {
  return CheckOp::create(builder, value.getType(), value, fails,
                         builder.getStringAttr(complaint));
}

Tensor checkedWithin(const Tensor &x, int64_t lowest, int64_t highest,
                     StringRef what) {
  require(!isFloat(x.type()), "expected integer {}, found {}", what.str(),
          spell(x.type()));
  if (isKnown(x)) {
    for (int64_t value : x.integers())
      require(value >= lowest && value <= highest,
              "expected {} from {} to {}, but {} is out of range", what.str(),
              lowest, highest, value);
    return x;
  }
  if (recordIndexRange(x, lowest, highest))
    return x;
  return promote(elementwise(ElementType::I64, promote(x, ElementType::I64),
                             [&](ImplicitLocOpBuilder &b, ValueRange v) {
                               return emitRangeCheck(b, v[0], lowest, highest,
                                                     what);
                             }),
                 x.type());
}

Value emitIndexCheck(ImplicitLocOpBuilder &builder, Value index,
                     int64_t extent) {
  return emitRangeCheck(builder, index, 0, extent - 1, "indices");
}

Tensor checkedDivisor(const Tensor &y) {
  if (isFloat(y.type()))
    return y;
  if (isKnown(y)) {
    require(!llvm::is_contained(y.integers(), 0), "{}", zeroDivisor.str());
    return y;
  }
  return elementwise(y.type(), y, [](ImplicitLocOpBuilder &b, ValueRange v) {
    return emitDivisorCheck(b, v[0]);
  });
}

Value emitDivisorCheck(ImplicitLocOpBuilder &builder, Value y) {
  if (matchPattern(y, m_NonZero()))
    return y;
  Value zero = ConstantIntOp::create(builder, y.getType(), 0);
  Value isZero = CmpIOp::create(builder, CmpIPredicate::eq, y, zero);
  // A driver that sees a division by `y` may take it that the check passes.
  Value one = ConstantIntOp::create(builder, y.getType(), 1);
  return SelectOp::create(builder, isZero, one,
                          emitCheck(builder, y, isZero, zeroDivisor));
}

} // namespace mlir::tw
