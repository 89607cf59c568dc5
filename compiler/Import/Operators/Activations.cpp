// Activation functions. Each keeps a NaN, and makes none from a finite input.

#include "compiler/Import/Operators/Activations.h"

#include "compiler/Import/Operators/Operators.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::tw {

Tensor relu(const Tensor &x) { return where(less(x, 0), 0, x); }

Tensor leaky(const Tensor &x, const Operand &slope) {
  return where(less(x, 0), x * slope, x);
}

Tensor elu(const Tensor &x, double alpha) {
  return where(less(x, 0), alpha * floatOp<math::ExpM1Op>(x), x);
}

Tensor gelu(const Tensor &x) {
  return 0.5 * x * (1 + floatOp<math::ErfOp>(x * (1 / std::numbers::sqrt2)));
}

Tensor fastGelu(const Tensor &x) {
  using namespace std::numbers;
  return 0.5 * x * (1 + tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

Tensor softplus(const Tensor &x) {
  return relu(x) + floatOp<math::Log1pOp>(exp(-abs(x)));
}

Tensor softsign(const Tensor &x) { return x / (1 + abs(x)); }

Tensor hardSigmoid(const Tensor &x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}

Tensor thresholded(const Tensor &x, double alpha) {
  return where(less(alpha, x), x, 0);
}

namespace {

Tensor importRelu(const Node &node) { return relu(node.input(0)); }

Tensor importLeakyRelu(const Node &node) {
  return leaky(node.input(0), node.real("alpha", 0.01));
}

/// Before opset 7 a vector of slopes has one for each channel.
Tensor importPRelu(const Node &node) {
  Tensor x = node.input(0);
  Tensor slope = node.input(1);
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 2)
    slope = alongAxis(slope, 1, x.rank());
  return leaky(x, slope);
}

Tensor importClip(const Node &node) {
  Tensor x = node.input(0);
  if (node.opset() < 11) {
    constexpr double largest = std::numeric_limits<float>::max();
    return clamp(x, node.real("min", -largest), node.real("max", largest));
  }
  if (Tensor low = node.optionalInput(1))
    x = where(less(x, low), low, x);
  if (Tensor high = node.optionalInput(2))
    x = where(less(high, x), high, x);
  return x;
}

Tensor importElu(const Node &node) {
  return elu(node.input(0), node.real("alpha", 1));
}

Tensor importSelu(const Node &node) {
  return node.real("gamma", 1.05070102214813232) *
         elu(node.input(0), node.real("alpha", 1.67326319217681885));
}

Tensor importCelu(const Node &node) {
  double alpha = node.real("alpha", 1);
  Tensor x = node.input(0);
  return where(less(x, 0), alpha * floatOp<math::ExpM1Op>(x / alpha), x);
}

Tensor importGelu(const Node &node) {
  return node.choice("approximate", {"none", "tanh"}) == "none"
             ? gelu(node.input(0))
             : fastGelu(node.input(0));
}

Tensor importHardSigmoid(const Node &node) {
  return hardSigmoid(node.input(0), node.real("alpha", 0.2),
                     node.real("beta", 0.5));
}

Tensor importHardSwish(const Node &node) {
  Tensor x = node.input(0);
  return x * hardSigmoid(x, 1.0 / 6, 0.5);
}

Tensor importMish(const Node &node) {
  return node.input(0) * tanh(softplus(node.input(0)));
}

Tensor importSoftplus(const Node &node) { return softplus(node.input(0)); }

Tensor importSoftsign(const Node &node) { return softsign(node.input(0)); }

Tensor importSwish(const Node &node) {
  return node.input(0) * sigmoid(node.input(0) * node.real("alpha", 1));
}

Tensor importThresholdedRelu(const Node &node) {
  return thresholded(node.input(0), node.real("alpha", 1));
}

Tensor importShrink(const Node &node) {
  Tensor input = node.input(0);
  Tensor x = isFloat(input.type()) ? input : convert(input, ElementType::F64);
  double bias = node.real("bias", 0);
  double threshold = node.real("lambd", 0.5);
  return convert(where(less(x, -threshold), x + bias,
                       where(less(threshold, x), x - bias, 0)),
                 input.type());
}

} // namespace

OperatorTable activationOperators() {
  return {
      {"Celu", importCelu},
      {"Clip", importClip},
      {"Elu", importElu},
      {"Gelu", importGelu},
      {"HardSigmoid", importHardSigmoid},
      {"HardSwish", importHardSwish},
      {"LeakyRelu", importLeakyRelu},
      {"Mish", importMish},
      {"PRelu", importPRelu},
      {"Relu", importRelu},
      {"Selu", importSelu},
      {"Shrink", importShrink},
      {"Softplus", importSoftplus},
      {"Softsign", importSoftsign},
      {"Swish", importSwish},
      {"ThresholdedRelu", importThresholdedRelu},
  };
}

} // namespace mlir::tw
