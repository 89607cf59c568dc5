// Walks an ONNX graph, and hands each node that an output needs to its
// operator's definition.

#include "compiler/Import/Import.h"

#include "compiler/Import/Onnx/Inputs.h"
#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Import/Operators/Operators.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

constexpr int64_t oldestOpset = 6;
constexpr int64_t newestOpset = 27;

using Nodes = SmallVector<const onnx::NodeProto *>;

bool isDefaultDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::string operatorName(const onnx::NodeProto &node) {
  return isDefaultDomain(node.domain()) ? node.op_type()
                                        : node.domain() + "::" + node.op_type();
}

/// Nodes need no name, but their first outputs have one.
std::string nodeName(const onnx::NodeProto &node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0)
                                                       : node.name();
}

Nodes neededNodes(const onnx::GraphProto &graph) {
  llvm::StringSet<> needed;
  for (const onnx::ValueInfoProto &output : graph.output())
    needed.insert(output.name());
  Nodes nodes;
  for (const onnx::NodeProto &node : llvm::reverse(graph.node())) {
    if (llvm::none_of(node.output(), [&](const std::string &name) {
          return !name.empty() && needed.contains(name);
        }))
      continue;
    needed.insert_range(node.input());
    nodes.push_back(&node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

/// One report names every operator that is missing.
void requireOperators(const Nodes &nodes) {
  const onnx::NodeProto *first = nullptr;
  std::vector<std::string> missing;
  for (const onnx::NodeProto *node : nodes) {
    std::string name = operatorName(*node);
    if (operatorTable().contains(name) || llvm::is_contained(missing, name))
      continue;
    first = first ? first : node;
    missing.push_back(name);
  }
  if (!first)
    return;
  std::string others;
  if (missing.size() > 1)
    others = fmt::format(" ({} more: {})", missing.size() - 1,
                         llvm::join(llvm::drop_begin(missing), ", "));
  refuse("node '{}': operator {} is not supported{}", nodeName(*first),
         missing.front(), others);
}

int64_t opsetOf(const onnx::ModelProto &model) {
  for (const onnx::OperatorSetIdProto &set : model.opset_import()) {
    if (!isDefaultDomain(set.domain()))
      continue;
    require(
        set.version() >= oldestOpset && set.version() <= newestOpset,
        "opset {} is not supported; export the model with one from {} to {}",
        set.version(), oldestOpset, newestOpset);
    return set.version();
  }
  refuse("the model names no opset for ONNX's own operators; export it again");
}

class Importer {
public:
  Importer(ModelFile &file, func::FuncOp function)
      : file(file), function(function),
        graph(function.addEntryBlock(), function.getLoc()) {}

  void run(const ImportOptions &options) {
    const onnx::GraphProto &source = file.model().graph();
    Nodes nodes = neededNodes(source);
    requireOperators(nodes);
    opset = opsetOf(file.model());
    for (const onnx::TensorProto &weight : source.initializer())
      weights[weight.name()] = &weight;
    for (const ModelInput &input : bindInputs(source, options))
      addInput(input);
    for (const onnx::NodeProto *node : nodes)
      addNode(*node);
    addOutputs(source);
  }

private:
  void locate(StringRef name) {
    graph.builder.setLoc(NameLoc::get(graph.builder.getStringAttr(name)));
  }

  PortAttr port(StringRef name, ElementType type) {
    return PortAttr::get(function.getContext(),
                         graph.builder.getStringAttr(name),
                         type != ElementType::Bool && isUnsigned(type));
  }

  void addInput(const ModelInput &input) try {
    locate(input.name);
    elementCount(input.shape);
    if (input.frozen) {
      ArrayRef bytes(reinterpret_cast<const char *>(input.frozen->data()),
                     input.frozen->size());
      values[input.name] = graph.constant(
          input.type, input.shape,
          HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, 8));
      return;
    }
    unsigned position = function.getNumArguments();
    (void)function.insertArgument(
        position,
        RankedTensorType::get(input.shape,
                              toMlirType(input.type, function.getContext())),
        {}, graph.builder.getLoc());
    function.setArgAttr(position, portAttrName, port(input.name, input.type));
    values[input.name] =
        graph.fromStored(function.getArgument(position), input.type);
  } catch (const Error &error) {
    refuse("input '{}': {}", input.name, error.what());
  }

  /// A weight is loaded at its first use.
  Tensor valueOf(const std::string &name) {
    if (Tensor known = values.lookup(name))
      return known;
    const onnx::TensorProto *weight = weights.lookup(name);
    require(weight != nullptr, "no input, weight or earlier node gives '{}'",
            name);
    try {
      return values[name] = file.load(graph, *weight);
    } catch (const Error &error) {
      refuse("weight '{}': {}", name, error.what());
    }
  }

  void addNode(const onnx::NodeProto &node) try {
    locate(nodeName(node));
    Tensors inputs;
    for (const std::string &name : node.input())
      inputs.push_back(name.empty() ? Tensor() : valueOf(name));
    Tensors results = operatorTable().at(operatorName(node))(
        Node(node, inputs, opset, graph, file));
    for (auto [position, name] : llvm::enumerate(node.output())) {
      if (name.empty())
        continue;
      require(position < results.size(), "output {} is not supported",
              position);
      values[name] = results[position];
    }
  } catch (const Error &error) {
    refuse("node '{}' ({}): {}", nodeName(node), operatorName(node),
           error.what());
  }

  void addOutputs(const onnx::GraphProto &source) {
    llvm::SetVector<StringRef> names;
    for (const onnx::ValueInfoProto &output : source.output())
      names.insert(output.name());
    require(!names.empty(), "the model has no output");
    SmallVector<Value> results;
    for (StringRef name : names) {
      locate(name);
      results.push_back(graph.toStored(valueOf(name.str())));
    }
    func::ReturnOp::create(graph.builder, results);
    function.setType(graph.builder.getFunctionType(function.getArgumentTypes(),
                                                   ValueRange(results)));
    for (auto [position, name] : llvm::enumerate(names))
      function.setResultAttr(position, portAttrName,
                             port(name, values[name].type()));
  }

  ModelFile &file;
  func::FuncOp function;
  Graph graph;
  int64_t opset = 0;
  llvm::StringMap<const onnx::TensorProto *> weights;
  llvm::StringMap<Tensor> values;
};

} // namespace

OwningOpRef<ModuleOp> importOnnx(const std::filesystem::path &path,
                                 const ImportOptions &options,
                                 MLIRContext &context) {
  ModelFile file(path);
  OpBuilder builder(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getUnknownLoc());
  builder.setInsertionPointToEnd(module->getBody());
  auto function = func::FuncOp::create(builder, builder.getUnknownLoc(), "main",
                                       builder.getFunctionType({}, {}));
  try {
    Importer(file, function).run(options);
  } catch (const Error &error) {
    refuse("{}: {}", path.string(), error.what());
  }
  return module;
}

} // namespace mlir::tw
