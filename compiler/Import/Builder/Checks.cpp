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
  return x.elements().atMost(maxKnownElements) && x.isConstant();
}

/// `x` is an i64.
Value emitRangeCheck(ImplicitLocOpBuilder &b, Value x, const Extent &lowest,
                     const Extent &highest, StringRef what) {
  auto is = [&](CmpIPredicate predicate, const Extent &edge) {
    return CmpIOp::create(b, predicate, x, emitExtent(b, edge, x.getType()));
  };
  Value isBelow = is(CmpIPredicate::slt, lowest);
  return emitCheck(
      b, x, OrIOp::create(b, isBelow, is(CmpIPredicate::sgt, highest)),
      highest.isFixed()
          ? fmt::format("expected {} from {} to {}, but one is out of range",
                        what.str(), lowest, highest)
          : fmt::format("one of the {} is out of range", what.str()));
}

} // namespace

Value emitCheck(ImplicitLocOpBuilder &builder, Value value, Value fails,
                StringRef complaint) {
  return CheckOp::create(builder, value.getType(), value, fails,
                         builder.getStringAttr(complaint));
}

Tensor checkedWithin(const Tensor &x, const Extent &lowest,
                     const Extent &highest, StringRef what) {
  require(!isFloat(x.type()), "expected integer {}, found {}", what.str(),
          spell(x.type()));
  Graph &graph = x.graph();
  if (std::optional<Shape> values =
          isKnown(x) ? x.extents() : graph.shapeValues.extentsOf(x)) {
    // The largest goes first, which leaves no condition for the others.
    if (!highest.isFixed() && isFixed(*values))
      std::ranges::sort(*values, std::greater(), [](const Extent &value) {
        return value.fixed() < 0 ? ~value.fixed() : value.fixed();
      });
    for (const Extent &value : *values)
      require(value.constant() >= -maxTensorElements - 1 &&
                  value.constant() <= maxTensorElements &&
                  graph.needAtMost(
                      lowest, value,
                      "{1} is out of range, as the lowest allowed is {0}") &&
                  graph.needAtMost(
                      value, highest,
                      "{0} is out of range, as the highest allowed is {1}"),
              "expected {} from {} to {}, but {} is out of range", what.str(),
              lowest, highest, value);
    return x;
  }
  if (lowest.isFixed() && highest.isFixed() &&
      recordIndexRange(x, lowest.fixed(), highest.fixed()))
    return x;
  return promote(elementwise(ElementType::I64, promote(x, ElementType::I64),
                             [&](ImplicitLocOpBuilder &b, ValueRange v) {
                               return emitRangeCheck(b, v[0], lowest, highest,
                                                     what);
                             }),
                 x.type());
}

Value emitIndexCheck(ImplicitLocOpBuilder &builder, Value index,
                     const Extent &extent) {
  return emitRangeCheck(builder, index, 0, extent - 1, "indices");
}

Tensor checkedDivisor(const Tensor &y) {
  if (isFloat(y.type()))
    return y;
  if (isKnown(y)) {
    require(!llvm::is_contained(y.integers(), 0), "{}", zeroDivisor.str());
    return y;
  }
  Graph &graph = y.graph();
  if (std::optional<Shape> values = graph.shapeValues.extentsOf(y);
      values && llvm::all_of(*values, [&](const Extent &value) {
        return graph.facts.atMost(0, value) &&
               graph.needAtMost(1, value, zeroDivisor);
      }))
    return y;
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
