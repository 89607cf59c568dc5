// Finds the nodes that outputs need, those that subgraphs read from included.

#include "compiler/Import/Onnx/Routine.h"

#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

Names outputsOf(const onnx::GraphProto &graph) {
  Names names;
  for (const onnx::ValueInfoProto &output : graph.output())
    names.push_back(output.name());
  return names;
}

void addReads(const onnx::NodeProto &node, llvm::StringSet<> &reads);

/// Adds the names that `graph` takes from the graphs around it.
void addCaptures(const onnx::GraphProto &graph, llvm::StringSet<> &reads) {
  llvm::StringSet<> inner;
  inner.insert_range(outputsOf(graph));
  for (const onnx::NodeProto &node : llvm::reverse(graph.node())) {
    for (const std::string &name : node.output())
      inner.erase(name);
    addReads(node, inner);
  }
  for (const onnx::ValueInfoProto &input : graph.input())
    inner.erase(input.name());
  for (const onnx::TensorProto &weight : graph.initializer())
    inner.erase(weight.name());
  for (StringRef name : inner.keys())
    reads.insert(name);
}

void addReads(const onnx::NodeProto &node, llvm::StringSet<> &reads) {
  reads.insert_range(node.input());
  for (const onnx::GraphProto *graph : subgraphsOf(node))
    addCaptures(*graph, reads);
}

Nodes neededNodes(
    const google::protobuf::RepeatedPtrField<onnx::NodeProto> &all,
    const Names &outputs) {
  llvm::StringSet<> needed;
  needed.insert_range(outputs);
  Nodes nodes;
  for (const onnx::NodeProto &node : llvm::reverse(all)) {
    if (llvm::none_of(node.output(), [&](const std::string &name) {
          return !name.empty() && needed.contains(name);
        }))
      continue;
    addReads(node, needed);
    nodes.push_back(&node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

} // namespace

std::string nodeName(const onnx::NodeProto &node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0)
                                                       : node.name();
}

bool isDefaultDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::string operatorName(StringRef domain, StringRef name) {
  return isDefaultDomain(domain) ? name.str() : (domain + "::" + name).str();
}

std::string operatorName(const onnx::NodeProto &node) {
  return operatorName(node.domain(), node.op_type());
}

SmallVector<const onnx::GraphProto *> subgraphsOf(const onnx::NodeProto &node) {
  SmallVector<const onnx::GraphProto *> graphs;
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (attribute.has_g())
      graphs.push_back(&attribute.g());
  return graphs;
}

Routine::Routine(const onnx::GraphProto &graph)
    : Routine(graph, outputsOf(graph)) {}

Routine::Routine(const onnx::GraphProto &graph, Names outputs)
    : outputs(std::move(outputs)),
      nodes(neededNodes(graph.node(), this->outputs)) {}

Routine::Routine(const onnx::FunctionProto &function)
    : outputs(function.output().begin(), function.output().end()),
      nodes(neededNodes(function.node(), outputs)) {}

} // namespace mlir::tw
