// What can be told of a model from its nodes' names alone, before any work.

#pragma once

#include "compiler/Import/Onnx/Functions.h"

namespace mlir::tw {

class Survey {
public:
  /// Refuses a model that is certain to need an unsupported operator or too
  /// many nodes, nests too deeply, or has a function that calls itself.
  Survey(const Routine &main, const Functions &functions);

  /// For a node that is reached only through a branch: refuses its operator,
  /// and names every other that is unsupported.
  [[noreturn]] void refuseOperator(const onnx::NodeProto &node) const;

private:
  /// What it takes to import a routine.
  struct Demand {
    /// The fewest, which is without subgraphs.
    int64_t nodes = 0;
    int64_t nesting = 0;
    /// The first node of an unsupported operator that no branch avoids.
    const onnx::NodeProto *obstacle = nullptr;
  };

  Demand visit(const Routine &routine, int64_t depth);
  Demand visit(const onnx::NodeProto &node, int64_t depth);
  Demand visit(const Function &function, int64_t depth);

  const Functions &functions;
  /// Empty while the function is being visited.
  DenseMap<const Function *, std::optional<Demand>> visited;
  std::vector<std::string> unsupported;
};

} // namespace mlir::tw
