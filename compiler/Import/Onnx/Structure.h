// Operators that decide the graph's structure: control flow, sequences, and
// those whose shapes follow from their inputs' contents. All are settled when
// compiling, and leave only operations on tensors behind.

#pragma once

#include "compiler/Import/Onnx/Node.h"

#include <map>
#include <variant>

namespace onnx {
class GraphProto;
} // namespace onnx

namespace mlir::tw {

using Sequence = std::vector<Tensor>;
/// What a name in a graph stands for. A false tensor is an absent one.
using Item = std::variant<Tensor, Sequence>;
using Items = std::vector<Item>;

/// These refuse an item of the other kind, and an absent one.
Tensor asTensor(const Item &item);
const Sequence &asSequence(const Item &item);

/// The tensors among `items`, in their places.
Tensors tensorsAmong(const Items &items);

/// Imports a subgraph on some inputs, where it can read the names around it.
using SubgraphImporter = function_ref<Items(const onnx::GraphProto &, Items)>;

/// A node whose inputs may be sequences, and whose attributes may be graphs.
struct StructureNode : Node {
  const Item &item(size_t position) const;
  const onnx::GraphProto &subgraph(StringRef name) const;

  const onnx::NodeProto &source;
  const Items &items;
  SubgraphImporter import;
};

/// Thrown for a result whose shape only a run could tell.
class DataDependence : public Error {
public:
  explicit DataDependence(const std::string &message =
                              "the shape of its result depends on the "
                              "data, and a package's shapes are fixed")
      : Error(Fault::Input, message) {}
};

using StructureTable = std::map<std::string, Items (*)(const StructureNode &)>;

const StructureTable &structureTable();

StructureTable controlFlowOperators();
StructureTable selectionOperators();
StructureTable sequenceOperators();

/// Joins tensors of one shape along a new axis, which may count from the end.
Tensor stack(const Sequence &parts, int64_t axis);

} // namespace mlir::tw
