// The table of ONNX operators. Each family has a file that defines its own.

#pragma once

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

/// Recurrences are unrolled, with a few launches for each step.
constexpr int64_t maxRecurrentSteps = 8192;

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
OperatorTable indexingOperators();
OperatorTable lossOperators();
OperatorTable normalizationOperators();
OperatorTable poolingOperators();
OperatorTable productOperators();
OperatorTable quantizationOperators();
OperatorTable recurrentOperators();
OperatorTable reductionOperators();
OperatorTable resizeOperators();
OperatorTable samplingOperators();
OperatorTable scatterOperators();
OperatorTable shapeOperators();
OperatorTable signalOperators();

} // namespace mlir::tw
