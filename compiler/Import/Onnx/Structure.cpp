// Checked access to a node's items and graphs, and the table of the operators
// that take them.

#include "compiler/Import/Onnx/Structure.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {

const Item &StructureNode::item(size_t position) const {
  require(position < items.size(), "input {} is missing", position);
  return items[position];
}

const onnx::GraphProto &StructureNode::subgraph(StringRef name) const {
  for (const onnx::AttributeProto &attribute : source.attribute())
    if (attribute.name() == name && attribute.has_g())
      return attribute.g();
  refuse("the graph '{}' is missing", name.str());
}

const StructureTable &structureTable() {
  static const StructureTable table = [] {
    StructureTable all;
    for (auto family :
         {controlFlowOperators, flexAttentionOperators, sequenceOperators})
      all.merge(family());
    return all;
  }();
  return table;
}

} // namespace mlir::tw
