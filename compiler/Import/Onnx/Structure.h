// Operators that decide the graph's structure: control flow, sequences and
// optionals. They leave only operations on tensors, and stages, behind.

#pragma once

#include "compiler/Import/Onnx/Items.h"

#include <map>

namespace onnx {
class GraphProto;
} // namespace onnx

namespace mlir::tw {

/// Imports a subgraph on some inputs, where it can read the names around it.
using SubgraphImporter = function_ref<Items(const onnx::GraphProto &, Items)>;

/// A node whose inputs may be sequences, and whose attributes may be graphs.
struct StructureNode : Node {
  const Item &item(size_t position) const;
  const onnx::GraphProto &subgraph(StringRef name) const;

  const onnx::NodeProto &source;
  const Items &items;
  SubgraphImporter import;
  /// For an If that has forked, the branch that this way takes.
  std::optional<bool> taken;
};

/// Thrown by an If whose branches give results that cannot meet, such as
/// tensors of two ranks. The nodes after it are then imported once for each.
struct Fork {
  Extent condition;
};

using StructureTable = std::map<std::string, Items (*)(const StructureNode &)>;

const StructureTable &structureTable();

StructureTable controlFlowOperators();
StructureTable flexAttentionOperators();
StructureTable sequenceOperators();

} // namespace mlir::tw
