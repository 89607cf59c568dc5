// What ONNX Runtime's quantisers write.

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

/// The first `count` numbers of `bits` each in the bytes of the last axis,
/// lowest first.
Tensor unpacked(const Tensor &bytes, int64_t bits, int64_t count) {
  require(bits == 2 || bits == 4 || bits == 8,
          "expected 2, 4 or 8 bits, found {}", bits);
  int64_t last = bytes.rank() - 1;
  Tensor shifts = promote(iota(bytes.graph(), 8 / bits) * bits, U32);
  Tensor fields =
      (promote(unsqueeze(bytes, last + 1), U32) >> shifts) & ((1 << bits) - 1);
  return slice(joinAxes(promote(fields, I32), last), last, 0, count);
}

Tensor importMatMulNBits(const Node &node) {
  int64_t bits = node.integer("bits", 4);
  int64_t block = node.integer("block_size");
  int64_t columns = node.integer("N");
  int64_t depth = node.integer("K");
  require(block > 0 && columns > 0 && !node.flag("weight_prepacked"),
          "expected a positive block_size and N, and weights that are not "
          "prepacked");
  int64_t blocks = llvm::divideCeilSigned(elementCount(depth), block);
  Tensor a = node.input(0);
  auto byColumn = [&](const Tensor &x) {
    return reshape(x, {columns, x.size() / columns});
  };
  auto spread = [&](const Tensor &x) {
    Tensor groups = node.optionalInput(4);
    return groups ? gather(x, checkedWithin(groups, 0, blocks - 1), 1)
                  : slice(repeat(x, 1, block), 1, 0, depth);
  };
  Tensor codes =
      promote(unpacked(byColumn(node.input(1)), bits, depth), a.type());
  Tensor zeros = node.optionalInput(3);
  if (zeros)
    zeros = isFloat(zeros.type()) ? byColumn(zeros)
                                  : unpacked(byColumn(zeros), bits, blocks);
  Tensor weights = (codes - (zeros ? Operand(spread(promote(zeros, a.type())))
                                   : 1 << (bits - 1))) *
                   spread(byColumn(node.input(2)));
  Tensor y = matmul(a, swapAxes(weights, 0, 1));
  return node.optionalInput(5) ? y + node.input(5) : y;
}

/// The table stays narrow: only the rows that are asked for are widened.
Tensor importGatherBlockQuantized(const Node &node) {
  Tensor data = node.input(0);
  Tensor scales = node.input(2);
  Tensor zeros = node.optionalInput(3);
  int64_t axis = data.axis(node.integer("gather_axis", 0));
  int64_t blocked = data.axis(node.integer("quantize_axis", 1));
  int64_t bits = data.type() == U8 ? node.integer("bits", 4) : 8;
  require(bits == 8 || (bits > 0 && axis < data.rank() - 1),
          "cannot gather along the axis that is packed");
  Shape shape = data.shape();
  shape.back() *= 8 / bits;
  int64_t block = node.integer("block_size", 128);
  block = block > 0 ? block : fixedExtent(shape[blocked]);

  Tensor given = node.input(1);
  Tensor indices = where(less(given, 0), given + shape[axis], given);
  auto widened = [&](const Tensor &x, const Tensor &at) {
    Tensor rows = gather(x, at, axis);
    return promote(
        x.type() == U8 ? unpacked(rows, bits, rows.dim(-1) * 8 / bits) : rows,
        scales.type());
  };
  auto parameter = [&](const Tensor &x) {
    if (blocked == axis)
      return widened(x, indices / block);
    int64_t at = blocked < axis ? blocked : blocked + given.rank() - 1;
    return slice(repeat(widened(x, indices), at, block), at, 0, shape[blocked]);
  };
  Operand zero = zeros               ? Operand(parameter(zeros))
                 : data.type() == U8 ? 1 << (bits - 1)
                                     : 0;
  Tensor exists = isWithin(indices, shape[axis]);
  for (int64_t after = axis + 1; after < data.rank(); ++after)
    exists = unsqueeze(exists, exists.rank());
  return where(exists, (widened(data, indices) - zero) * parameter(scales), 0);
}

} // namespace

OperatorTable fusedQuantizationOperators() {
  return {
      {"com.microsoft::DynamicQuantizeMatMul", importDynamicQuantizeMatMul},
      {"com.microsoft::GatherBlockQuantized", importGatherBlockQuantized},
      {"com.microsoft::MatMulIntegerToFloat", importMatMulIntegerToFloat},
      {"com.microsoft::MatMulNBits", importMatMulNBits},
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
