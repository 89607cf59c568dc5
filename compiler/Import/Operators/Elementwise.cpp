// Arithmetic, comparisons, logic and casts.

#include "compiler/Import/Builder/Codes.h"
#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Import/Operators/Operators.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tw {
namespace {

using Binary = Tensor (*)(const Operand &, const Operand &);

Operator unary(Tensor (*function)(const Tensor &)) {
  return [=](const Node &node) { return function(node.input(0)); };
}

/// Before opset 7, `axis` says where the second input's dimensions start.
Tensor secondInput(const Node &node) {
  Tensor y = node.input(1);
  if (node.opset() >= 7 || !node.has("axis"))
    return y;
  Tensor x = node.input(0);
  Shape shape = y.shape();
  shape.resize(std::max(y.rank(), x.rank() - x.axis(node.integer("axis"))), 1);
  return reshape(y, shape);
}

Operator binary(Binary function) {
  return [=](const Node &node) {
    return function(node.input(0), secondInput(node));
  };
}

Operator swapped(Binary function) {
  return [=](const Node &node) {
    return function(secondInput(node), node.input(0));
  };
}

Tensor combineAll(const Node &node, Binary function) {
  Tensors inputs = node.inputs();
  Tensor result = inputs.front();
  for (const Tensor &input : llvm::drop_begin(inputs))
    result = function(result, input);
  return result;
}

Operator variadic(Binary function) {
  return [=](const Node &node) { return combineAll(node, function); };
}

Tensor importMean(const Node &node) {
  return combineAll(node, operator+) / double(node.inputs().size());
}

Tensor importDiv(const Node &node) {
  return node.input(0) / checkedDivisor(secondInput(node));
}

/// The result has the sign of the divisor, unless `fmod` is set.
Tensor importMod(const Node &node) {
  Tensor y = checkedDivisor(node.input(1));
  Tensor rest = node.input(0) % y;
  if (node.flag("fmod") || isUnsigned(y.type()))
    return rest;
  return where(notEqual(rest, 0) & (less(rest, 0) ^ less(y, 0)), rest + y,
               rest);
}

/// Squares and multiplies, one bit of the exponent at a time.
Tensor integerPower(Tensor base, Tensor exponent) {
  // Any larger power of a base other than 0, 1 or -1 overflows.
  constexpr int bits = 6;
  Tensor isOdd = notEqual(exponent % 2, 0);
  Tensor ofUnit = where(isOdd, base, base * base);
  Tensor isNegative = less(exponent, 0);
  Tensor isUnit = equal(abs(base), 1);
  Tensor vanishes = isNegative | (equal(base, 0) & notEqual(exponent, 0));
  Tensor power = where(isOdd, base, 1);
  for (int bit = 1; bit < bits; ++bit) {
    base = base * base;
    power = where(notEqual(exponent & (1 << bit), 0), power * base, power);
  }
  return where(isUnit, ofUnit, where(vanishes, 0, power));
}

Tensor importPow(const Node &node) {
  Tensor x = node.input(0);
  Tensor y = secondInput(node);
  if (y.elements() == 1 && y.rank() <= x.rank() && y.isConstant()) {
    double exponent = soleReal(y);
    if (exponent == 1 || exponent == 2 || exponent == 3)
      return exponent == 1 ? x : exponent == 2 ? x * x : x * x * x;
  }
  if (!isFloat(x.type()) && !isFloat(y.type()))
    return integerPower(x, y);
  ElementType type = isFloat(x.type()) ? x.type() : ElementType::F64;
  return cast(pow(promote(x, type), promote(y, type)), x.type());
}

Tensor sign(const Tensor &x) {
  return where(less(0, x), 1, where(less(x, 0), -1, x));
}

Tensor importWhere(const Node &node) {
  return where(node.input(0), node.input(1), node.input(2));
}

Tensor castBy(const Node &node, ElementType type) {
  Tensor x = node.input(0);
  if (!isCodedFloat(type) || x.type() == type)
    return cast(x, type);
  std::string mode = node.choice("round_mode", {"up", "down", "nearest"});
  return encode(x, type, node.flag("saturate", true),
                mode == "up"     ? Rounding::Up
                : mode == "down" ? Rounding::Down
                                 : Rounding::Nearest);
}

Tensor importCast(const Node &node) {
  return castBy(node, fromOnnxType(node.integer("to")));
}

Tensor importCastLike(const Node &node) {
  return castBy(node, node.input(1).type());
}

Tensor importBitCast(const Node &node) {
  return bitcast(node.input(0), fromOnnxType(node.integer("to")));
}

Tensor importBitShift(const Node &node) {
  return node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT"
             ? node.input(0) << node.input(1)
             : node.input(0) >> node.input(1);
}

Tensor importIsInf(const Node &node) {
  auto detect = [&](StringRef name, double value) {
    return equal(node.input(0), value) & (node.flag(name, true) ? 1 : 0);
  };
  return detect("detect_positive", infinity) |
         detect("detect_negative", -infinity);
}

} // namespace

OperatorTable elementwiseOperators() {
  return {
      {"Abs", unary(abs)},
      {"Acos", unary(floatOp<math::AcosOp>)},
      {"Acosh", unary(floatOp<math::AcoshOp>)},
      {"Add", binary(operator+)},
      {"And", binary(operator&)},
      {"Asin", unary(floatOp<math::AsinOp>)},
      {"Asinh", unary(floatOp<math::AsinhOp>)},
      {"Atan", unary(floatOp<math::AtanOp>)},
      {"Atanh", unary(floatOp<math::AtanhOp>)},
      {"BitCast", importBitCast},
      {"BitShift", importBitShift},
      {"BitwiseAnd", binary(operator&)},
      {"BitwiseNot", unary(operator~)},
      {"BitwiseOr", binary(operator|)},
      {"BitwiseXor", binary(operator^)},
      {"Cast", importCast},
      {"CastLike", importCastLike},
      {"Ceil", unary(floatOp<math::CeilOp>)},
      {"Cos", unary(floatOp<math::CosOp>)},
      {"Cosh", unary(floatOp<math::CoshOp>)},
      {"Div", importDiv},

      {"Equal", binary(equal)},
      {"Erf", unary(floatOp<math::ErfOp>)},
      {"Exp", unary(exp)},
      {"Floor", unary(floor)},
      {"Greater", swapped(less)},
      {"GreaterOrEqual", swapped(lessEqual)},
      {"IsInf", importIsInf},
      {"IsNaN", unary([](const Tensor &x) { return notEqual(x, x); })},
      {"Less", binary(less)},
      {"LessOrEqual", binary(lessEqual)},
      {"Log", unary(log)},
      {"Max", variadic(maximum)},
      {"Mean", importMean},
      {"Min", variadic(minimum)},
      {"Mod", importMod},
      {"Mul", binary(operator*)},
      {"Neg", unary(operator-)},
      {"Not", unary([](const Tensor &x) { return equal(x, 0); })},
      {"Or", binary(operator|)},
      {"Pow", importPow},
      {"Reciprocal", unary([](const Tensor &x) { return 1 / x; })},
      {"Round", unary(roundToEven)},
      {"Sigmoid", unary(sigmoid)},
      {"Sign", unary(sign)},
      {"Sin", unary(floatOp<math::SinOp>)},
      {"Sinh", unary(floatOp<math::SinhOp>)},
      {"Sqrt", unary(sqrt)},
      {"Sub", binary(operator-)},
      {"Sum", variadic(operator+)},
      {"Tan", unary(floatOp<math::TanOp>)},
      {"Tanh", unary(tanh)},
      {"Where", importWhere},
      {"Xor", binary(operator^)},
  };
}

} // namespace mlir::tw
