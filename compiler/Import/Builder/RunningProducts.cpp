// Each float is split into a power of two and a factor near one. The exponents
// are added as integers. The factors are multiplied in blocks that cannot leave
// the range of floats, and each block's product is split again.

#include "compiler/Import/Builder/RunningProducts.h"

#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Views.h"

namespace mlir::tw {
namespace {

using namespace arith;

constexpr int64_t block = 32;

/// Powers of two whose sums reach from the least float to past the largest.
SmallVector<int> ladder(Type type) {
  int top = type.isF64() ? 512 : 64;
  SmallVector<int> rungs{top, top};
  for (int rung = top; rung > 0; rung /= 2)
    rungs.push_back(rung);
  return rungs;
}

/// A float and an exponent that move in opposite directions. It takes no bits
/// apart, which Vulkan cannot do for f64.
struct Balance {
  Value power(int exponent) const {
    return ConstantOp::create(
        b, b.getFloatAttr(real.getType(), std::ldexp(1.0, exponent)));
  }

  Value integer(int value) const {
    return ConstantIntOp::create(b, exponent.getType(), value);
  }

  /// Multiplies the float by 2^`rung` where `condition` holds.
  void shift(Value condition, int rung) {
    real = SelectOp::create(b, condition, MulFOp::create(b, real, power(rung)),
                            real);
    exponent = SelectOp::create(
        b, condition, SubIOp::create(b, exponent, integer(rung)), exponent);
  }

  ImplicitLocOpBuilder &b;
  Value real;
  Value exponent;
};

/// x times 2^exponent.
Tensor scaled(const Tensor &x, const Tensor &exponent) {
  Tensor bounded = convert(clamp(exponent, -4096, 4096), ElementType::I32);
  return elementwise(x.type(), {x, bounded},
                     [](ImplicitLocOpBuilder &b, ValueRange v) {
                       Balance n{b, v[0], v[1]};
                       for (int rung : ladder(v[0].getType())) {
                         n.shift(CmpIOp::create(b, CmpIPredicate::sge,
                                                n.exponent, n.integer(rung)),
                                 rung);
                         n.shift(CmpIOp::create(b, CmpIPredicate::sle,
                                                n.exponent, n.integer(-rung)),
                                 -rung);
                       }
                       return n.real;
                     });
}

/// A number as a factor from 1/2 to 2 and an I64 exponent. A zero, an infinity
/// or a NaN is its own factor, which no exponent changes.
struct Split {
  explicit Split(const Tensor &x) {
    exponent =
        convert(elementwise(ElementType::I32, x,
                            [](ImplicitLocOpBuilder &b, ValueRange v) {
                              Balance n{b, math::AbsFOp::create(b, v[0]),
                                        ConstantIntOp::create(b, 0, 32)};
                              for (int rung : ladder(v[0].getType())) {
                                n.shift(CmpFOp::create(b, CmpFPredicate::OGE,
                                                       n.real, n.power(rung)),
                                        -rung);
                                n.shift(CmpFOp::create(b, CmpFPredicate::OLE,
                                                       n.real, n.power(-rung)),
                                        rung);
                              }
                              return n.exponent;
                            }),
                ElementType::I64);
    factor = scaled(x, -exponent);
  }

  Split(const Tensor &factor, const Tensor &exponent)
      : factor(factor), exponent(exponent) {}

  Tensor joined() const { return scaled(factor, exponent); }

  Tensor factor;
  Tensor exponent;
};

Split multiplyAlong(const Tensor &x, int64_t axis) {
  Split parts(x);
  Tensor exponent = sum(parts.exponent, axis);
  if (x.extent(axis).atMost(block))
    return {reduce(Combiner::Product, parts.factor, axis), exponent};
  Split rest = multiplyAlong(
      squeeze(reduce(Combiner::Product, grouped(parts.factor, axis, block, 1),
                     axis + 1),
              axis + 1),
      axis);
  return {rest.factor, rest.exponent + exponent};
}

Split scanAlong(const Tensor &x, int64_t axis) {
  Split parts(x);
  Tensor exponent = scan(Combiner::Sum, parts.exponent, axis);
  if (x.extent(axis).atMost(block))
    return {scan(Combiner::Product, parts.factor, axis), exponent};
  Tensor within =
      scan(Combiner::Product, grouped(parts.factor, axis, block, 1), axis + 1);
  Split earlier = scanAlong(
      padAxis(slice(within, axis + 1, block - 1, 1), axis, 1, -1, 1), axis);
  Split carried(earlier.factor);
  auto flat = [&](const Tensor &blocks) {
    return sliceUnchecked(joinAxes(broadcast(blocks, within.shape()), axis),
                          axis, 0, x.extent(axis));
  };
  return {flat(within * carried.factor),
          flat(earlier.exponent + carried.exponent) + exponent};
}

} // namespace

Tensor product(const Tensor &x, ArrayRef<int64_t> axes) {
  if (!isFloat(x.type()) || x.isEmpty() || axes.empty())
    return reduce(Combiner::Product, x, axes);
  Axes order = x.axesFrom(0);
  std::ranges::stable_partition(
      order, [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
  Shape shape = x.shape();
  Extent columns = 1;
  for (int64_t axis : axes)
    columns *= std::exchange(shape[axis], 1);
  return reshape(
      multiplyAlong(reshape(transpose(x, order), {productOf(shape), columns}),
                    1)
          .joined(),
      shape);
}

Tensor runningProduct(const Tensor &x, int64_t axis) {
  return isFloat(x.type()) && !x.isEmpty() ? scanAlong(x, axis).joined()
                                           : scan(Combiner::Product, x, axis);
}

} // namespace mlir::tw
