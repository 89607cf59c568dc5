// What training needs: one step of an optimiser, and tensors that are stored as
// they stand. After an optimiser's rate and step number come the
// weights, their gradients, and then each kind of state.

#include "compiler/Import/Operators/Operators.h"
#include "dialects/Tilewright.h"

namespace mlir::tw {
namespace {

/// Gives the new weight and states from the rate, the step's number, and the
/// weight, its regularised gradient and its states.
using Update = Tensors (*)(const Node &, const Tensor &, const Tensor &,
                           ArrayRef<Tensor>);

Operator optimizer(size_t states, Update update) {
  return [=](const Node &node) {
    Tensors inputs = node.inputs();
    size_t count = (inputs.size() - 2) / (2 + states);
    require(inputs.size() > 2 && inputs.size() == 2 + count * (2 + states),
            "expected {} inputs for each weight, after two", 2 + states);
    Tensors results(count * (1 + states));
    for (size_t which : llvm::seq(count)) {
      Tensors own;
      for (size_t kind : llvm::seq(2 + states))
        own.push_back(inputs[2 + kind * count + which]);
      own[1] = own[0] * node.real("norm_coefficient", 0) + own[1];
      ElementType type = own[0].type();
      for (auto [kind, result] : llvm::enumerate(update(
               node, promote(inputs[0], type), promote(inputs[1], type), own)))
        results[kind * count + which] = result;
    }
    return results;
  };
}

Tensors adagrad(const Node &node, const Tensor &rate, const Tensor &step,
                ArrayRef<Tensor> x) {
  Tensor squares = x[2] + x[1] * x[1];
  return {x[0] - rate / (1 + step * node.real("decay_factor", 0)) * x[1] /
                     (sqrt(squares) + node.real("epsilon", 1e-6)),
          squares};
}

Tensors adam(const Node &node, const Tensor &rate, const Tensor &step,
             ArrayRef<Tensor> x) {
  double alpha = node.real("alpha", 0.9);
  double beta = node.real("beta", 0.999);
  Tensor average = alpha * x[2] + (1 - alpha) * x[1];
  Tensor squares = beta * x[3] + (1 - beta) * x[1] * x[1];
  Tensor adjusted =
      where(less(0, step),
            rate * sqrt(1 - pow(beta, step)) / (1 - pow(alpha, step)), rate);
  return {(1 - node.real("norm_coefficient_post", 0)) *
              (x[0] - adjusted * average /
                          (sqrt(squares) + node.real("epsilon", 1e-6))),
          average, squares};
}

Tensors momentum(const Node &node, const Tensor &rate, const Tensor &step,
                 ArrayRef<Tensor> x) {
  double alpha = node.real("alpha");
  Tensor speed =
      alpha * x[2] + where(less(0, step), node.real("beta") * x[1], x[1]);
  bool looksAhead = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return {x[0] - rate * (looksAhead ? x[1] + alpha * speed : speed), speed};
}

/// Gives its input, which a kernel writes in row-major order for the others to
/// read. It is flat there, which leaves no layout to choose. If it is `exact`,
/// --precision f16 does not narrow it.
Tensor importStored(const Node &node) {
  Tensor x = node.input(0);
  if (x.isEmpty())
    return x;
  Graph &graph = node.graph();
  Tensor flat = graph.map(x.type(), x.elements(),
                          {{reshape(x, x.elements()), graph.loops(1)}},
                          [](ImplicitLocOpBuilder &, ValueRange element) {
                            return element.front();
                          });
  Operation *op = flat.value().getDefiningOp();
  op->setAttr(storedAttrName, graph.builder.getUnitAttr());
  if (node.integer("exact", 0) != 0)
    op->setAttr(exactAttrName, graph.builder.getUnitAttr());
  return reshape(flat, x.shape());
}

} // namespace

OperatorTable optimizerOperators() {
  return {
      {"ai.onnx.preview.training::Adagrad", optimizer(1, adagrad)},
      {"ai.onnx.preview.training::Adam", optimizer(2, adam)},
      {"ai.onnx.preview.training::Momentum", optimizer(1, momentum)},
      {"tilewright::Stored", importStored},
  };
}

} // namespace mlir::tw
