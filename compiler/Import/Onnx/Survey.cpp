// Visits each subgraph and each called function once.

#include "compiler/Import/Onnx/Survey.h"

#include "compiler/Import/Import.h"
#include "compiler/Import/Onnx/Limits.h"
#include "compiler/Import/Onnx/Structure.h"
#include "compiler/Import/Operators/Operators.h"

#include "llvm/ADT/StringExtras.h"

#include <onnx/onnx_pb.h>

#include <set>

namespace mlir::tw {
namespace {

void requireNesting(int64_t depth) {
  require(depth <= maxNesting,
          "subgraphs and functions nest deeper than the limit of {} levels",
          maxNesting);
}

} // namespace

Survey::Survey(const Routine &main, const Functions &functions)
    : functions(functions) {
  Demand demand = visit(main, 0);
  if (!demand.obstacle)
    return;
  try {
    refuseOperator(*demand.obstacle);
  } catch (const Error &error) {
    refuse("node '{}': {}", nodeName(*demand.obstacle), error.what());
  }
}

void Survey::refuseOperator(const onnx::NodeProto &node) const {
  std::string name = operatorName(node);
  std::vector<std::string> others = unsupported;
  llvm::erase(others, name);
  throw Limitation(
      fmt::format("operator {} is not supported{}", name,
                  others.empty() ? ""
                                 : fmt::format(" ({} more: {})", others.size(),
                                               llvm::join(others, ", "))));
}

Survey::Demand Survey::visit(const Routine &routine, int64_t depth) {
  requireNesting(depth);
  Demand total;
  for (const onnx::NodeProto *node : routine.nodes) {
    Demand demand = visit(*node, depth);
    total.nodes += demand.nodes + 1;
    total.nesting = std::max(total.nesting, demand.nesting);
    total.obstacle = total.obstacle ? total.obstacle : demand.obstacle;
    require(total.nodes <= maxNodes,
            "the model has more than the limit of {} nodes", maxNodes);
  }
  requireNesting(depth + total.nesting);
  return total;
}

Survey::Demand Survey::visit(const onnx::NodeProto &node, int64_t depth) {
  if (const Function *function = functions.calledBy(node))
    return visit(*function, depth);
  Demand demand;
  std::string name = operatorName(node);
  if (!operatorTable().contains(name) && !structureTable().contains(name)) {
    demand.obstacle = &node;
    if (!llvm::is_contained(unsupported, name))
      unsupported.push_back(name);
  }
  for (const onnx::GraphProto *graph : subgraphsOf(node)) {
    Demand inner = visit(Routine(*graph), depth + 1);
    demand.nesting = std::max(demand.nesting, inner.nesting + 1);
    if (!demand.obstacle && name != "If")
      demand.obstacle = inner.obstacle;
  }
  return demand;
}

Survey::Demand Survey::visit(const Function &function, int64_t depth) {
  if (auto [known, isNew] = visited.try_emplace(&function); !isNew) {
    if (std::optional<Demand> demand = known->second)
      return *demand;
    refuse("function '{}' calls itself, which ONNX forbids",
           function.proto->name());
  }
  Demand demand = visit(function.routine, depth + 1);
  ++demand.nesting;
  visited[&function] = demand;
  return demand;
}

std::vector<std::string> supportedOperators() {
  std::set<std::string> names;
  for (const auto &[name, definition] : operatorTable())
    names.insert(name);
  for (const auto &[name, definition] : structureTable())
    names.insert(name);
  return {names.begin(), names.end()};
}

} // namespace mlir::tw
