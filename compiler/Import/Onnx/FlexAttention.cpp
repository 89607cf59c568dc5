// An attention whose scores and weights pass through graphs of the model's own.

#include "compiler/Import/Onnx/Structure.h"
#include "compiler/Import/Operators/Attention.h"

namespace mlir::tw {
namespace {

Items importFlexAttention(const StructureNode &node) {
  Tensor q = node.input(0);
  auto modified = [&](const Tensor &x, StringRef name) {
    if (!node.has(name))
      return x;
    ElementType type = typeAttribute(
        node, "softmax_precision",
        q.type() == ElementType::F64 ? q.type() : ElementType::F32);
    Items results = node.import(node.subgraph(name), {promote(x, type)});
    require(results.size() == 1, "expected '{}' to have one output",
            name.str());
    return promote(broadcast(asTensor(results.front()), x.shape()), x.type());
  };
  Tensor scores = matmul(q, swapAxes(sharedBy(q, node.input(1)), 2, 3)) *
                  node.real("scale", 1 / std::sqrt(q.dim(3)));
  Tensor weights =
      modified(softmax(modified(scores, "score_mod"), 3), "prob_mod");
  return {matmul(weights, sharedBy(q, node.input(2)))};
}

} // namespace

StructureTable flexAttentionOperators() {
  return {{"ai.onnx.preview::FlexAttention", importFlexAttention}};
}

} // namespace mlir::tw
