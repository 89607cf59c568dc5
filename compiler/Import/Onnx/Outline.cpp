// Reads no weight, so it is quick and needs no side file.

#include "compiler/Import/Onnx/Outline.h"

#include "compiler/Import/Import.h"
#include "compiler/Import/Onnx/Functions.h"
#include "runtime/Package/ElementType.h"

#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

std::string typeName(int number) {
  for (ElementType type : format::EnumValuesElementType())
    if (type != ElementType::Undefined && int(type) == number)
      return std::string(tilewright::elementName(type));
  if (onnx::TensorProto::DataType_IsValid(number))
    return StringRef(onnx::TensorProto::DataType_Name(number)).lower();
  return "type " + std::to_string(number);
}

Outline::Port portOf(const onnx::ValueInfoProto &value) {
  const onnx::TypeProto &type = value.type();
  Outline::Port port{value.name(),
                     type.has_sequence_type()   ? "sequence"
                     : type.has_optional_type() ? "optional"
                     : type.has_map_type()
                         ? "map"
                         : typeName(type.tensor_type().elem_type())};
  if (!type.tensor_type().has_shape())
    return port;
  port.shape.emplace();
  for (const auto &dim : type.tensor_type().shape().dim())
    if (dim.has_dim_value() && dim.dim_value() >= 0)
      port.shape->emplace_back(dim.dim_value());
    else
      port.shape->emplace_back(dim.dim_param());
  return port;
}

/// Counts weights and nodes. Functions may call each other to any depth, so
/// their nodes wait in a list.
class Census {
public:
  Census(ModelFile &file, Outline &outline)
      : functions(file), outline(outline) {}

  void take(const onnx::GraphProto &graph) {
    addGraph(graph);
    while (!waiting.empty())
      addNode(*waiting.pop_back_val());
    std::vector<std::string> supported = supportedOperators();
    for (const auto &[name, count] : nodes)
      outline.operators.push_back(
          {name, count, llvm::binary_search(supported, name)});
    std::ranges::stable_sort(outline.operators, std::greater(),
                             &Outline::Operator::nodes);
  }

private:
  void addWeight(const onnx::TensorProto &tensor) {
    double values = 1;
    for (int64_t extent : tensor.dims())
      values *= double(std::max<int64_t>(extent, 0));
    outline.weights[typeName(tensor.data_type())] += values;
  }

  void addGraph(const onnx::GraphProto &graph) {
    for (const onnx::TensorProto &weight : graph.initializer())
      addWeight(weight);
    for (const onnx::SparseTensorProto &weight : graph.sparse_initializer())
      addWeight(weight.values());
    llvm::append_range(waiting, Routine(graph).nodes);
  }

  void addNode(const onnx::NodeProto &node) {
    if (const Function *function = functions.calledBy(node); !function)
      ++nodes[operatorName(node)];
    else if (called.insert(function).second)
      llvm::append_range(waiting, function->routine.nodes);
    for (const onnx::AttributeProto &attribute : node.attribute())
      if (attribute.has_t())
        addWeight(attribute.t());
    for (const onnx::GraphProto *graph : subgraphsOf(node))
      addGraph(*graph);
  }

  Functions functions;
  Outline &outline;
  Nodes waiting;
  DenseSet<const Function *> called;
  std::map<std::string, int64_t> nodes;
};

} // namespace

Outline outlineOnnx(const std::filesystem::path &path) {
  ModelFile file(path);
  const onnx::ModelProto &model = file.model();
  Outline outline;
  outline.producer =
      StringRef(model.producer_name() + " " + model.producer_version()).trim();
  for (const onnx::OperatorSetIdProto &opset : model.opset_import())
    outline.opsets[opset.domain().empty() ? "ai.onnx" : opset.domain()] =
        opset.version();

  // Older files list their weights as inputs too.
  llvm::StringSet<> weights;
  for (const onnx::TensorProto &weight : model.graph().initializer())
    weights.insert(weight.name());
  for (const auto &weight : model.graph().sparse_initializer())
    weights.insert(weight.values().name());
  for (const onnx::ValueInfoProto &input : model.graph().input())
    if (!weights.contains(input.name()))
      outline.inputs.push_back(portOf(input));
  for (const onnx::ValueInfoProto &output : model.graph().output())
    outline.outputs.push_back(portOf(output));
  try {
    Census(file, outline).take(model.graph());
  } catch (const Error &error) {
    refuse("{}: {}", path.string(), error.what());
  }
  return outline;
}

} // namespace mlir::tw
