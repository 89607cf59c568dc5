// Conversions to and from quantised integers, and the operators that take
// those.

#include "compiler/Import/Operators/Quantization.h"

#include "compiler/Import/Builder/Codes.h"
#include "compiler/Import/Builder/Words.h"
#include "compiler/Import/Operators/Convolutions.h"
#include "compiler/Import/Operators/IntegerProducts.h"
#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

using enum ElementType;

/// As along, by the node's axis; or else for each block along that axis.
Tensor parameterOf(const Node &node, size_t position) {
  Tensor x = node.input(0);
  Tensor parameter = node.optionalInput(position);
  int64_t axis = node.integer("axis", 1);
  int64_t block = node.integer("block_size", 0);
  if (!parameter || block <= 0)
    return along(parameter, x, axis);
  axis = x.axis(axis);
  require(parameter.rank() == x.rank() &&
              x.graph().needEqual(parameter.extent(axis),
                                  x.extent(axis).ceilDiv(block),
                                  "it has {0} scales for {1} blocks"),
          "scales or zero points of {} do not suit blocks of {} in {}",
          spell(parameter.shape()), block, spell(x.shape()));
  return sliceUnchecked(repeat(parameter, axis, block), axis, 0,
                        x.extent(axis));
}

Tensor importQuantizeLinear(const Node &node) {
  Tensor scale = node.input(1);
  Tensor zero = parameterOf(node, 2);
  ElementType precision = typeAttribute(
      node, "precision", isFloat(scale.type()) ? scale.type() : F32);
  ElementType wide = precision == F64 ? F64 : F32;
  Tensor step = promote(parameterOf(node, 1), wide);
  Tensor steps = promote(node.input(0), wide) / step;
  // Sums of products take both of their scales at once.
  if (Graph::Scaled sums =
          node.graph().made.scaled.lookup(node.input(0).value());
      sums.codes && sums.codes.type() == I32 && !sums.zero &&
      precision == F32 && sums.scale.type() == F32 && step.elements() == 1) {
    steps = promote(sums.codes, F32) * (sums.scale / step);
    steps = sums.bias ? steps + sums.bias / step : steps;
  }
  return quantize(convert(steps, precision), zero,
                  zero ? zero.type() : typeAttribute(node, "output_dtype", U8),
                  node.flag("saturate", true));
}

Tensor importDequantizeLinear(const Node &node) {
  ElementType type =
      typeAttribute(node, "output_dtype", decode(node.input(1)).type());
  Graph::Scaled parts{node.input(0), promote(parameterOf(node, 1), type),
                      parameterOf(node, 2)};
  // Products want unsigned activations, so others read those too.
  if (parts.codes.type() == I8 &&
      !node.graph().folder.isConstant(parts.codes.value()) &&
      (!parts.zero || parts.zero.type() == I8)) {
    parts.zero =
        recoded(parts.zero ? parts.zero : node.graph().scalar(I8, 0), U8);
    parts.codes = recoded(parts.codes, U8);
  }
  Tensor y = promote(centred(parts.codes, parts.zero), type) * parts.scale;
  node.graph().made.scaled[y.value()] = parts;
  return y;
}

Tensors importDynamicQuantizeLinear(const Node &node) {
  Tensor x = node.input(0);
  auto [codes, scale, zero] = quantizeDynamically(x, x.axesFrom(0));
  return {codes, reshape(scale, {}), reshape(zero, {})};
}

/// The result of a QLinear operator, from its sums and its inputs' scales.
Tensor requantize(const Node &node, const Tensor &sums, const Tensor &left,
                  const Tensor &right) {
  Tensor zero = along(node.input(7), sums, -2);
  Tensor factor = promote(left, F32) * promote(right, F32) /
                  promote(along(node.input(6), sums, -2), F32);
  return quantize(promote(sums, F32) * factor, zero, zero.type());
}

Tensor importMatMulInteger(const Node &node) {
  return integerMatMul(node.input(0), node.optionalInput(2), node.input(1),
                       node.optionalInput(3));
}

Tensor importConvInteger(const Node &node) {
  return integerConv(node, node.input(0), node.optionalInput(2), node.input(1),
                     node.optionalInput(3));
}

Tensor importQLinearMatMul(const Node &node) {
  Tensor a = node.input(0);
  Tensor b = node.input(3);
  return requantize(node, integerMatMul(a, node.input(2), b, node.input(5)),
                    along(node.input(1), a, -2), along(node.input(4), b, -1));
}

Tensor importQLinearConv(const Node &node) {
  Tensor sums = addBias(integerConv(node, node.input(0), node.input(2),
                                    node.input(3), node.input(5)),
                        node.optionalInput(8));
  return requantize(node, sums, reshape(node.input(1), {}),
                    along(node.input(4), sums, 1));
}

} // namespace

Tensor along(const Tensor &parameter, const Tensor &x, int64_t axis) {
  if (!parameter || parameter.rank() > 1)
    return parameter;
  if (parameter.elements() == 1)
    return reshape(parameter, {});
  require(!parameter.elements().isFixed() ||
              x.graph().needEqual(parameter.elements(), x.extent(axis),
                                  "it has {0} scales for a dimension of {1}"),
          "expected 1 or {} scales and zero points, found {}", x.extent(axis),
          parameter.elements());
  return alongAxis(parameter, x.axis(axis), x.rank());
}

Tensor centred(const Tensor &x, const Tensor &zero) {
  require(!isFloat(x.type()), "expected integers, found {}", spell(x.type()));
  ElementType wide = isCodedFloat(x.type()) ? F32 : I32;
  return zero ? promote(x, wide) - promote(zero, wide) : promote(x, wide);
}

Tensor quantize(const Tensor &steps, const Tensor &zero, ElementType type,
                bool saturates) {
  require(!isFloat(type), "expected an integer type to quantise to, found {}",
          spell(type));
  if (isCodedFloat(type))
    return encode(zero ? steps + promote(zero, steps.type()) : steps, type,
                  saturates);
  if (type == I8 && (!zero || zero.type() == I8))
    return recoded(
        quantize(steps, recoded(zero ? zero : steps.graph().scalar(I8, 0), U8),
                 U8),
        I8);
  if (type == U8 && zero && zero.type() == U8 && zero.rank() == 0 &&
      zero.isKnown()) {
    // With the bounds moved, there is one rounding.
    Tensor offset = promote(zero, steps.type());
    Tensor top = 255 - offset;
    Tensor capped = where(less(steps, top), steps, top);
    Tensor whole = roundToEven(where(less(-offset, capped), capped, -offset));
    return promote(promote(whole, I32) + promote(zero, I32), type);
  }
  return saturate(
      zero ? roundToEven(steps) + promote(zero, steps.type()) : steps, type);
}

Quantized quantizeDynamically(const Tensor &x, ArrayRef<int64_t> axes) {
  Tensor low = minimum(min(x, axes), 0);
  Tensor high = maximum(max(x, axes), 0);
  Tensor scale = where(equal(low, high), 1, high - low) / 255;
  Tensor zero = saturate(-low / scale, U8);
  return {quantize(x / scale, zero, U8), scale, zero};
}

OperatorTable quantizationOperators() {
  return {
      {"ConvInteger", importConvInteger},
      {"DequantizeLinear", importDequantizeLinear},
      {"DynamicQuantizeLinear", importDynamicQuantizeLinear},
      {"MatMulInteger", importMatMulInteger},
      {"QLinearConv", importQLinearConv},
      {"QLinearMatMul", importQLinearMatMul},
      {"QuantizeLinear", importQuantizeLinear},
      {"com.microsoft::DequantizeLinear", importDequantizeLinear},
      {"com.microsoft::QuantizeLinear", importQuantizeLinear},
  };
}

} // namespace mlir::tw
