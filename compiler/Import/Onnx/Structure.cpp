// Checked access to items, and the table of the operators that take them.

#include "compiler/Import/Onnx/Structure.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {

Tensor asTensor(const Item &item) {
  const auto *tensor = std::get_if<Tensor>(&item);
  require(tensor != nullptr, "expected a tensor, found a sequence");
  require(bool(*tensor), "expected a tensor, found none");
  return *tensor;
}

const Sequence &asSequence(const Item &item) {
  require(std::holds_alternative<Sequence>(item),
          "expected a sequence, found a tensor");
  return std::get<Sequence>(item);
}

Tensors tensorsAmong(const Items &items) {
  Tensors tensors;
  for (const Item &item : items) {
    const auto *tensor = std::get_if<Tensor>(&item);
    tensors.push_back(tensor ? *tensor : Tensor());
  }
  return tensors;
}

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
         {controlFlowOperators, selectionOperators, sequenceOperators})
      all.merge(family());
    return all;
  }();
  return table;
}

} // namespace mlir::tw
