// Walks a model's nodes, into its subgraphs and functions, and hands each to
// its operator's definition.

#pragma once

#include "compiler/Import/Onnx/Structure.h"
#include "compiler/Import/Onnx/Survey.h"

namespace mlir::tw {

class Walker {
public:
  /// `outputs` name values of the model's graph. Refuses what a Survey does.
  Walker(ModelFile &file, Graph &graph, const Names &outputs);

  /// Imports the nodes that the outputs need, and returns the outputs.
  Tensors run(const llvm::StringMap<Item> &inputs);

  /// Whether weights of f32 are stored in 16 bits where that loses nothing.
  bool narrowsWeights = false;

private:
  /// What the nodes of one graph, or of one call of a function, can refer to.
  struct Scope {
    /// The scope around a subgraph.
    const Scope *outer = nullptr;
    /// Those of the function that the nodes lie in.
    const Attributes *attributes = nullptr;
    int64_t opset = 0;
    /// Empty for the model's own graph. It starts the names of the others'
    /// nodes.
    std::string path;
    llvm::StringMap<Item> values;
    llvm::StringMap<const onnx::TensorProto *> weights;
    /// The branch of each If that has forked.
    std::map<const onnx::NodeProto *, bool> taken;
  };

  Item valueOf(const Scope &scope, StringRef name);
  Tensor load(const onnx::TensorProto &weight);
  void loadSparseWeights(const onnx::GraphProto &owner, Scope &scope);
  void countNode();

  /// From node number `first` on.
  Items walk(const Routine &routine, Scope &scope, size_t first = 0);
  Items walkBothWays(const Routine &routine, const Scope &scope, size_t first,
                     const Extent &condition);
  void addNode(const onnx::NodeProto &node, Scope &scope);
  Items apply(const onnx::NodeProto &node, const Items &inputs,
              const Scope &scope);
  Items call(const Function &function, const onnx::NodeProto &node,
             const Items &inputs, Scope inner);
  Items enter(const onnx::GraphProto &subgraph, Items inputs, Scope inner);

  ModelFile &file;
  Graph &graph;
  Routine main;
  Functions functions;
  Survey survey;
  /// How many the present way lies in.
  int64_t forks = 0;
  int64_t nodes = 0;
};

} // namespace mlir::tw
