// Names are looked up from the innermost scope outwards. A failure gains the
// name of each node that it passes on its way out.

#include "compiler/Import/Onnx/Walker.h"

#include "compiler/Import/Onnx/Limits.h"
#include "compiler/Import/Onnx/SpareBytes.h"
#include "compiler/Import/Operators/Operators.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

constexpr int64_t oldestOpset = 6;
constexpr int64_t newestOpset = 27;
/// Each may double the size of the rest of a graph.
constexpr int64_t maxForks = 4;

[[noreturn]] void refuseOpset(int64_t version) {
  throw Limitation(fmt::format(
      "opset {} is not supported; export the model with one from {} to {}",
      version, oldestOpset, newestOpset));
}

/// Whether the operator meant the same before the oldest opset.
bool isAgeless(StringRef type) {
  return llvm::is_contained(
      {"Constant", "Identity", "Not", "Shape", "Size", "Transpose"}, type);
}

/// The version of ONNX's own operators that a model or a function names.
template <typename Proto>
std::optional<int64_t> opsetOf(const Proto &proto) {
  for (const onnx::OperatorSetIdProto &set : proto.opset_import()) {
    if (!isDefaultDomain(set.domain()))
      continue;
    if (set.version() > newestOpset)
      refuseOpset(set.version());
    return set.version();
  }
  return std::nullopt;
}

llvm::StringMap<const onnx::TensorProto *>
weightsOf(const onnx::GraphProto &graph) {
  llvm::StringMap<const onnx::TensorProto *> weights;
  for (const onnx::TensorProto &weight : graph.initializer())
    weights[weight.name()] = &weight;
  return weights;
}

/// Whether the operator only moves its elements, or knows what codes mean.
bool takesCodes(StringRef type) {
  static const llvm::StringSet<> known{"BitCast",
                                       "Cast",
                                       "CastLike",
                                       "Concat",
                                       "DequantizeLinear",
                                       "Expand",
                                       "Flatten",
                                       "Gather",
                                       "QLinearMatMul",
                                       "QuantizeLinear",
                                       "Reshape",
                                       "Shape",
                                       "Size",
                                       "Slice",
                                       "Split",
                                       "Squeeze",
                                       "Transpose",
                                       "Unsqueeze",
                                       "com.microsoft::DequantizeLinear",
                                       "com.microsoft::GatherBlockQuantized",
                                       "com.microsoft::QuantizeLinear"};
  return known.contains(type);
}

std::string blame(const onnx::NodeProto &node, const Error &error) {
  return fmt::format("node '{}' ({}): {}", nodeName(node), operatorName(node),
                     error.what());
}

} // namespace

Walker::Walker(ModelFile &file, Graph &graph, const Names &outputs)
    : file(file), graph(graph), main(file.model().graph(), outputs),
      functions(file), survey(main, functions) {}

Tensors Walker::run(const llvm::StringMap<Item> &inputs) {
  Attributes none;
  Scope scope{.attributes = &none,
              .opset = opsetOf(file.model()).value_or(0),
              .values = inputs,
              .weights = weightsOf(file.model().graph())};
  loadSparseWeights(file.model().graph(), scope);
  Tensors outputs = tensorsAmong(walk(main, scope));
  for (auto [name, output] : llvm::zip_equal(main.outputs, outputs))
    require(bool(output),
            "output '{}' is not a tensor; name tensors to end the model at "
            "with --stop-at VALUE",
            name.str());
  return outputs;
}

Item Walker::valueOf(const Scope &scope, StringRef name) {
  if (name.empty())
    return Tensor();
  for (const Scope *at = &scope; at; at = at->outer) {
    if (auto found = at->values.find(name); found != at->values.end())
      return found->second;
    if (const onnx::TensorProto *weight = at->weights.lookup(name))
      return load(*weight);
  }
  refuse("no input, weight or earlier node gives '{}'", name.str());
}

/// A weight is loaded once, at its first use.
Tensor Walker::load(const onnx::TensorProto &weight) try {
  if (Tensor known = graph.made.weights.lookup(&weight))
    return known;
  Tensor tensor = file.load(graph, weight);
  tensor = sharedWithTranspose(narrowsWeights ? inFewerBits(tensor) : tensor);
  return graph.made.weights[&weight] = tensor;
} catch (const Error &error) {
  refuse("weight '{}': {}", weight.name(), error.what());
}

void Walker::loadSparseWeights(const onnx::GraphProto &owner, Scope &scope) {
  for (const onnx::SparseTensorProto &weight : owner.sparse_initializer())
    try {
      scope.values[weight.values().name()] = file.load(graph, weight);
    } catch (const Error &error) {
      refuse("weight '{}': {}", weight.values().name(), error.what());
    }
}

void Walker::countNode() {
  if (++nodes > maxNodes)
    throw Limitation(fmt::format("with its loops unrolled, the model has more "
                                 "than the limit of {} nodes",
                                 maxNodes));
}

Items Walker::walk(const Routine &routine, Scope &scope, size_t first) {
  llvm::scope_exit restore(
      [&, caller = graph.builder.getLoc()] { graph.builder.setLoc(caller); });
  for (size_t number = first; number < routine.nodes.size(); ++number)
    try {
      addNode(*routine.nodes[number], scope);
    } catch (const Fork &fork) {
      return walkBothWays(routine, scope, number, fork.condition);
    }
  Items outputs;
  for (StringRef name : routine.outputs)
    outputs.push_back(valueOf(scope, name));
  return outputs;
}

/// Where even the graph's outputs cannot meet, only the typical way is kept.
Items Walker::walkBothWays(const Routine &routine, const Scope &scope,
                           size_t first, const Extent &condition) {
  auto rest = [&](bool taken) {
    Scope own = scope;
    own.taken[routine.nodes[first]] = taken;
    return walk(routine, own, first);
  };
  std::string complaint =
      "its branches give values of different ranks or kinds";
  if (forks < maxForks)
    try {
      llvm::SaveAndRestore deeper(forks, forks + 1);
      return chooseItems(graph, condition, rest);
    } catch (const Mismatch &mismatch) {
      complaint = mismatch.what();
    }
  bool usual = condition.typical() != 0;
  assume(graph, condition, usual,
         fmt::format("only its {} branch can be taken, as {}",
                     usual ? "then" : "else", complaint));
  return rest(usual);
}

void Walker::addNode(const onnx::NodeProto &node, Scope &scope) {
  graph.builder.setLoc(
      NameLoc::get(graph.builder.getStringAttr(scope.path + nodeName(node))));
  Items inputs;
  try {
    countNode();
    for (const std::string &name : node.input())
      inputs.push_back(valueOf(scope, name));
    Items results =
        apply(resolveReferences(node, *scope.attributes, file), inputs, scope);
    for (auto [position, name] : llvm::enumerate(node.output())) {
      if (name.empty())
        continue;
      require(position < results.size(), "output {} is not supported",
              position);
      if (auto *tensor = std::get_if<Tensor>(&results[position]);
          tensor && *tensor)
        *tensor = graph.shapeValues.simplified(*tensor);
      scope.values[name] = std::move(results[position]);
    }
  } catch (const Limitation &error) {
    throw Limitation(blame(node, error));
  } catch (const Error &error) {
    refuse("{}", blame(node, error));
  }
}

Items Walker::apply(const onnx::NodeProto &node, const Items &inputs,
                    const Scope &scope) {
  std::string name = scope.path + nodeName(node);
  Scope inner{&scope, scope.attributes, scope.opset, name + "/"};
  if (const Function *function = functions.calledBy(node))
    return call(*function, node, inputs, std::move(inner));

  require(scope.opset > 0 || !isDefaultDomain(node.domain()),
          "the model names no opset for ONNX's own operators; export it again");
  std::string type = operatorName(node);
  if (isDefaultDomain(node.domain()) && scope.opset < oldestOpset &&
      !isAgeless(type))
    refuseOpset(scope.opset);
  Node plain(node, tensorsAmong(inputs), scope.opset, graph, file);
  if (auto found = structureTable().find(type); found != structureTable().end())
    return found->second({plain, node, inputs,
                          [&](const onnx::GraphProto &body, Items given) {
                            return enter(body, std::move(given), inner);
                          },
                          scope.taken.contains(&node)
                              ? std::optional(scope.taken.at(&node))
                              : std::nullopt});

  auto found = operatorTable().find(type);
  if (found == operatorTable().end())
    survey.refuseOperator(node);
  for (auto [position, input] : llvm::enumerate(inputs))
    require(std::holds_alternative<Tensor>(input),
            "expected input {} to be a tensor, found a sequence", position);
  for (const Tensor &input : tensorsAmong(inputs))
    require(!input || !tilewright::isCoded(input.type()) || takesCodes(type),
            "it cannot compute in {}; cast that to a wider type first",
            spell(input.type()));
  Tensors results = found->second(plain);
  return {results.begin(), results.end()};
}

Items Walker::call(const Function &function, const onnx::NodeProto &node,
                   const Items &inputs, Scope inner) {
  const onnx::FunctionProto &proto = *function.proto;
  require(std::ssize(inputs) <= proto.input_size(),
          "expected at most {} inputs, found {}", proto.input_size(),
          inputs.size());
  Attributes attributes = function.attributesOf(node);
  inner.outer = nullptr;
  inner.attributes = &attributes;
  inner.opset = opsetOf(proto).value_or(inner.opset);
  for (auto [position, name] : llvm::enumerate(proto.input()))
    inner.values[name] = position < inputs.size() ? inputs[position] : Item();
  return walk(function.routine, inner);
}

Items Walker::enter(const onnx::GraphProto &subgraph, Items inputs,
                    Scope inner) {
  // Loops around a body with no node must end too.
  countNode();
  inner.weights = weightsOf(subgraph);
  // Old models list their weights after their inputs.
  require(std::ssize(inputs) <= subgraph.input_size() &&
              llvm::all_of(llvm::drop_begin(subgraph.input(), inputs.size()),
                           [&](const onnx::ValueInfoProto &input) {
                             return inner.weights.contains(input.name());
                           }),
          "expected its graph to have {} inputs, found {}", inputs.size(),
          subgraph.input_size());
  for (auto [declared, input] : llvm::zip(subgraph.input(), inputs))
    inner.values[declared.name()] = std::move(input);
  loadSparseWeights(subgraph, inner);
  return walk(Routine(subgraph), inner);
}

} // namespace mlir::tw
