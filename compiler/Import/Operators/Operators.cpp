// Joins the families' operators into one table.

#include "compiler/Import/Operators/Operators.h"

#include "compiler/Import/Onnx/ModelFile.h"

namespace mlir::tw {

ElementType typeAttribute(const Node &node, StringRef name,
                          ElementType fallback) {
  int64_t code = node.integer(name, 0);
  return code == 0 ? fallback : fromOnnxType(code);
}

int64_t tableSize(ArrayRef<int64_t> shape) {
  require(
      elementCount(shape) <= maxTableElements,
      "it needs a table of {}, which has more than the limit of {} elements",
      spell(shape), maxTableElements);
  return elementCount(shape);
}

Tensor as(const std::string &name, const Node &node) {
  return operatorTable().at(name)(node).front();
}

const OperatorTable &operatorTable() {
  static const OperatorTable table = [] {
    OperatorTable all;
    for (auto family : {activationOperators,
                        attentionOperators,
                        constantOperators,
                        convolutionOperators,
                        elementwiseOperators,
                        indexingOperators,
                        lossOperators,
                        normalizationOperators,
                        poolingOperators,
                        productOperators,
                        quantizationOperators,
                        recurrentOperators,
                        reductionOperators,
                        resizeOperators,
                        samplingOperators,
                        scatterOperators,
                        shapeOperators,
                        signalOperators,
                        randomOperators,
                        selectionOperators,
                        fusedOperators,
                        fusedAttentionOperators,
                        blockQuantizationOperators,
                        fusedQuantizationOperators,
                        featureOperators,
                        optimizerOperators})
      all.merge(family());
    return all;
  }();
  return table;
}

} // namespace mlir::tw
