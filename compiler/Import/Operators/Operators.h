// The table of ONNX operators. Each family has a file that defines its own.

#pragma once

#include "compiler/Import/Builder/Checks.h"
#include "compiler/Import/Builder/Flow.h"
#include "compiler/Import/Builder/Reductions.h"
#include "compiler/Import/Builder/Views.h"
#include "compiler/Import/Onnx/Node.h"

#include <functional>
#include <map>

namespace mlir::tw {

/// An operator's definition: a function of a Node that returns one Tensor or
/// several.
class Operator {
public:
  template <std::invocable<const Node &> Function>
  Operator(Function function)
      : definition([function = std::move(function)](const Node &node) {
          return Tensors{function(node)};
        }) {}

  Tensors operator()(const Node &node) const { return definition(node); }

private:
  std::function<Tensors(const Node &)> definition;
};

/// Of a table that an operator's definition works out element by element.
constexpr int64_t maxTableElements = int64_t(1) << 24;
/// The elements of such a table. Refuses one past the limit.
int64_t tableSize(ArrayRef<int64_t> shape);

/// The type that the attribute `name` gives, unless it is absent or zero.
ElementType typeAttribute(const Node &node, StringRef name,
                          ElementType fallback);

using OperatorTable = std::map<std::string, Operator>;

/// By name; those of other domains than ONNX's own as domain::Name.
const OperatorTable &operatorTable();

OperatorTable activationOperators();
OperatorTable attentionOperators();
OperatorTable constantOperators();
OperatorTable convolutionOperators();
OperatorTable elementwiseOperators();
OperatorTable featureOperators();
OperatorTable indexingOperators();
OperatorTable lossOperators();
OperatorTable normalizationOperators();
OperatorTable optimizerOperators();
OperatorTable poolingOperators();
OperatorTable productOperators();
OperatorTable quantizationOperators();
OperatorTable randomOperators();
OperatorTable recurrentOperators();
OperatorTable reductionOperators();
OperatorTable resizeOperators();
OperatorTable samplingOperators();
OperatorTable scatterOperators();
OperatorTable selectionOperators();
OperatorTable shapeOperators();
OperatorTable signalOperators();

/// Those that ONNX Runtime's optimiser, quantiser and model builder write.
OperatorTable fusedOperators();
OperatorTable fusedAttentionOperators();
OperatorTable blockQuantizationOperators();
OperatorTable fusedQuantizationOperators();

/// The first output of another operator's definition, for the same node.
Tensor as(const std::string &name, const Node &node);

Tensor importNonMaxSuppression(const Node &node);

} // namespace mlir::tw
