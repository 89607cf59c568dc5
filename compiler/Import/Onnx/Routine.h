// Lists of nodes: the model's graph, its subgraphs and its local functions.

#pragma once

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace onnx {
class FunctionProto;
class GraphProto;
class NodeProto;
} // namespace onnx

namespace mlir::tw {

using Nodes = SmallVector<const onnx::NodeProto *>;
using Names = SmallVector<StringRef>;

/// Nodes need no name, but their first outputs have one.
std::string nodeName(const onnx::NodeProto &node);

bool isDefaultDomain(StringRef domain);
/// Name, or domain::Name outside ONNX's own domain.
std::string operatorName(StringRef domain, StringRef name);
std::string operatorName(const onnx::NodeProto &node);

/// The graphs among a node's attributes.
SmallVector<const onnx::GraphProto *> subgraphsOf(const onnx::NodeProto &node);

/// Some outputs, and the nodes that they need, in order.
struct Routine {
  explicit Routine(const onnx::GraphProto &graph);
  Routine(const onnx::GraphProto &graph, Names outputs);
  explicit Routine(const onnx::FunctionProto &function);

  Names outputs;
  Nodes nodes;
};

} // namespace mlir::tw
