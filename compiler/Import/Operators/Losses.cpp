// Losses of classifiers.

#include "compiler/Import/Operators/Operators.h"

namespace mlir::tw {
namespace {

/// Of `scores`, which are logarithms of likelihoods with the classes on axis 1.
Tensor negativeLogLikelihood(const Node &node, const Tensor &scores) {
  Tensor labels = convert(node.input(1), ElementType::I64);
  require(labels.rank() > 0 && labels.rank() == scores.rank() - 1,
          "labels of {} do not suit scores of {}", spell(labels.shape()),
          spell(scores.shape()));
  Tensor counts =
      node.has("ignore_index")
          ? notEqual(labels,
                     node.graph().integers({}, node.integer("ignore_index")))
          : broadcast(node.graph().scalar(ElementType::Bool, 1),
                      labels.shape());
  labels = checkedWithin(node.has("ignore_index") ? where(counts, labels, 0)
                                                  : labels,
                         0, scores.extent(1) - 1, "labels");
  Tensor weights = promote(counts, scores.type());
  if (Tensor byClass = node.optionalInput(2))
    weights =
        where(counts, gather(reshape(byClass, scores.extent(1)), labels, 0), 0);
  Tensor chosen = squeeze(gatherAlong(scores, unsqueeze(labels, 1), 1), 1);
  Tensor losses = where(counts, -chosen * weights, 0);

  std::string reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none")
    return losses;
  auto total = [](const Tensor &x) {
    return reshape(sum(x, x.axesFrom(0)), {});
  };
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

Tensor importNegativeLogLikelihoodLoss(const Node &node) {
  return negativeLogLikelihood(node, node.input(0));
}

Tensors importSoftmaxCrossEntropyLoss(const Node &node) {
  Tensor scores = logSoftmax(node.input(0), node.input(0).axis(1));
  return {negativeLogLikelihood(node, scores), scores};
}

} // namespace

OperatorTable lossOperators() {
  return {
      {"NegativeLogLikelihoodLoss", importNegativeLogLikelihoodLoss},
      {"SoftmaxCrossEntropyLoss", importSoftmaxCrossEntropyLoss},
  };
}

} // namespace mlir::tw
