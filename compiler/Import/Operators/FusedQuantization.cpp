// What ONNX Runtime's quantisers write.

#include "compiler/Import/Operators/IntegerProducts.h"
#include "compiler/Import/Operators/Quantization.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::tw {
namespace {

using enum ElementType;

/// Input `position`, whose scale and zero point follow it, as floats.
Tensor dequantized(const Node &node, size_t position) {
  Tensor x = node.input(position);
  return promote(centred(x, along(node.optionalInput(position + 2), x, -1)),
                 F32) *
         along(node.input(position + 1), x, -1);
}

/// By the scale at `position`, and the zero point after it.
Tensor requantized(const Node &node, const Tensor &y, size_t position,
                   ElementType type) {
  Tensor zero = along(node.optionalInput(position + 1), y, -1);
  return quantize(y / along(node.input(position), y, -1), zero,
                  zero ? zero.type() : type);
}

/// An operator of floats, for so many quantised inputs.
Operator inFloats(const std::string &name, size_t inputs = 1) {
  return [=](const Node &node) {
    Tensors floats;
    for (size_t input : llvm::seq(inputs))
      floats.push_back(dequantized(node, 3 * input));
    Axes order = floats.front().axesFrom(0);
    if (node.flag("channels_last") && order.size() > 1) {
      std::rotate(order.begin() + 1, order.end() - 1, order.end());
      floats.front() = transpose(floats.front(), order);
    }
    Tensor y = as(name, node.with(floats, node.integer("opset", 13)));
    if (node.flag("channels_last"))
      y = transpose(y, invertPermutationVector(order));
    return requantized(node, y, 3 * inputs, node.input(0).type());
  };
}

Tensor importQLinearConcat(const Node &node) {
  Tensors parts;
  for (size_t position = 2; node.optionalInput(position); position += 3)
    parts.push_back(dequantized(node, position));
  return requantized(node, as("Concat", node.with(parts)), 0, U8);
}

Tensor importQLinearWhere(const Node &node) {
  return requantized(
      node, where(node.input(0), dequantized(node, 1), dequantized(node, 4)), 7,
      U8);
}

Tensor importQGemm(const Node &node) {
  auto matrix = [&](size_t position, StringRef transposed) {
    return node.flag(transposed) ? transpose(node.input(position), {1, 0})
                                 : node.input(position);
  };
  Tensor b = matrix(3, "transB");
  Tensor sums = integerMatMul(matrix(0, "transA"), node.optionalInput(2), b,
                              node.optionalInput(5));
  if (Tensor bias = node.optionalInput(6))
    sums = sums + bias;
  Tensor y = promote(sums, F32) * (node.input(1) * along(node.input(4), b, -1) *
                                   node.real("alpha", 1));
  return node.optionalInput(7) ? requantized(node, y, 7, node.input(0).type())
                               : y;
}

Tensor productInFloats(const Quantized &a, const Quantized &b,
                       const Tensor &bias) {
  Tensor y =
      promote(integerMatMul(a.codes, a.zero, b.codes, b.zero), b.scale.type()) *
      (along(a.scale, a.codes, -2) * along(b.scale, b.codes, -1));
  return bias ? y + bias : y;
}

Tensor importMatMulIntegerToFloat(const Node &node) {
  return productInFloats({node.input(0), node.input(2), node.optionalInput(4)},
                         {node.input(1), node.input(3), node.optionalInput(5)},
                         node.optionalInput(6));
}

Tensor importDynamicQuantizeMatMul(const Node &node) {
  return productInFloats(
      quantizeDynamically(node.input(0), node.input(0).axesFrom(0)),
      {node.input(1), node.input(2), node.optionalInput(3)},
      node.optionalInput(4));
}

} // namespace

OperatorTable fusedQuantizationOperators() {
  return {
      {"com.microsoft::DynamicQuantizeMatMul", importDynamicQuantizeMatMul},

      {"com.microsoft::MatMulIntegerToFloat", importMatMulIntegerToFloat},

      {"com.microsoft::QGemm", importQGemm},
      {"com.microsoft::QLinearAdd", inFloats("Add", 2)},
      {"com.microsoft::QLinearAveragePool", inFloats("AveragePool")},
      {"com.microsoft::QLinearConcat", importQLinearConcat},
      {"com.microsoft::QLinearGlobalAveragePool",
       inFloats("GlobalAveragePool")},
      {"com.microsoft::QLinearLeakyRelu", inFloats("LeakyRelu")},
      {"com.microsoft::QLinearMul", inFloats("Mul", 2)},
      {"com.microsoft::QLinearReduceMean", inFloats("ReduceMean")},
      {"com.microsoft::QLinearSigmoid", inFloats("Sigmoid")},
      {"com.microsoft::QLinearSoftmax", inFloats("Softmax")},
      {"com.microsoft::QLinearWhere", importQLinearWhere},
  };
}

} // namespace mlir::tw
