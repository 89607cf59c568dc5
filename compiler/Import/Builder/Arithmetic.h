// Elementwise operations on tensors, with broadcasting.

#pragma once

#include "compiler/Import/Builder/Tensor.h"

namespace mlir::tw {

/// As an integer operand, this saturates to the largest value.
constexpr double infinity = std::numeric_limits<double>::infinity();

/// The shape that two broadcast to.
Shape broadcastShapes(Graph &graph, ArrayRef<Extent> left,
                      ArrayRef<Extent> right);

/// Reads `tensor` at the last of `loops`, repeating its dimensions of one. It
/// must broadcast to `extents`, which are those of the loops.
Access broadcastAccess(const Tensor &tensor, ArrayRef<AffineExpr> loops,
                       ArrayRef<Extent> extents);

Tensor elementwise(ElementType type, ArrayRef<Tensor> inputs, Body body);

void requireFloat(const Tensor &x);
void requireSameType(const Tensor &left, const Tensor &right);

/// A tensor, or a number that takes the type of the operand beside it.
struct Operand {
  Operand(const Tensor &tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}
  Operand(const Extent &extent) : extent(extent) {}

  Tensor tensor;
  double number = 0;
  std::optional<Extent> extent;
};

/// Both as tensors of one type. At least one must be a tensor.
std::array<Tensor, 2> unify(const Operand &left, const Operand &right);

/// An operation of the math or arith dialect on floats.
template <typename Op>
Tensor floatOp(const Tensor &x) {
  requireFloat(x);
  return elementwise(x.type(), x, [](ImplicitLocOpBuilder &b, ValueRange v) {
    return Op::create(b, v[0]);
  });
}

/// The operations that reductions share with elementwise arithmetic.
enum class Combiner : uint8_t { Sum, Product, Max, Min };

/// Max and Min give NaN when either side is NaN.
Value combine(ImplicitLocOpBuilder &builder, Combiner combiner,
              ElementType type, Value left, Value right);
Tensor combine(Combiner combiner, const Operand &left, const Operand &right);
/// The value that `combiner` leaves any other unchanged with.
double identityOf(Combiner combiner);

Tensor operator+(const Operand &left, const Operand &right);
Tensor operator-(const Operand &left, const Operand &right);
Tensor operator*(const Operand &left, const Operand &right);
/// Integers round towards zero. A zero divisor gives some number, so one that
/// the model gives must be checked first.
Tensor operator/(const Operand &left, const Operand &right);
/// Has the sign of `left`, as in C.
Tensor operator%(const Operand &left, const Operand &right);
Tensor operator-(const Tensor &x);
Tensor maximum(const Operand &left, const Operand &right);
Tensor minimum(const Operand &left, const Operand &right);
/// Keeps a NaN, and gives `high` where the bounds cross.
Tensor clamp(const Tensor &x, const Operand &low, const Operand &high);

/// Bitwise on integers, and so logical on booleans.
Tensor operator&(const Operand &left, const Operand &right);
Tensor operator|(const Operand &left, const Operand &right);
Tensor operator^(const Operand &left, const Operand &right);
Tensor operator~(const Tensor &x);
/// Of unsigned integers. A shift by all of the bits, or more, gives zero.
Tensor operator<<(const Tensor &x, const Tensor &amount);
Tensor operator>>(const Tensor &x, const Tensor &amount);

/// Only notEqual holds for a NaN.
Tensor less(const Operand &left, const Operand &right);
Tensor lessEqual(const Operand &left, const Operand &right);
Tensor equal(const Operand &left, const Operand &right);
Tensor notEqual(const Operand &left, const Operand &right);
/// Whether 0 <= x < limit.
Tensor isWithin(const Tensor &x, const Operand &limit);
Tensor where(const Tensor &condition, const Operand &chosen,
             const Operand &otherwise);

/// A float that becomes an integer must fit it.
Tensor convert(const Tensor &x, ElementType type);
/// Like convert, for any value. A float that does not fit, a NaN too, gives on
/// every device what it does in PyTorch and ONNX Runtime on x86-64: the lowest
/// integer of 32 or 64 bits, cut to `type`.
Tensor cast(const Tensor &x, ElementType type);
/// Like convert, but keeps the precision of f32 when `type` is F16 or BF16.
Tensor promote(const Tensor &x, ElementType type);
/// The same bits as another type of the same size.
Tensor bitcast(const Tensor &x, ElementType type);
/// The nearest value of the integer `type`, with ties to even.
Tensor saturate(const Tensor &x, ElementType type);

Tensor abs(const Tensor &x);
Tensor exp(const Tensor &x);
Tensor log(const Tensor &x);
Tensor pow(const Operand &base, const Operand &exponent);
Tensor floor(const Tensor &x);
Tensor roundToEven(const Tensor &x);
Tensor sqrt(const Tensor &x);
Tensor tanh(const Tensor &x);
Tensor sigmoid(const Tensor &x);

} // namespace mlir::tw
