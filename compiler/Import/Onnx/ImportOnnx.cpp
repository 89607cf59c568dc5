// Builds the model's function: its arguments, its body and its results.

#include "compiler/Import/Import.h"

#include "compiler/Import/Builder/States.h"
#include "compiler/Import/Onnx/Inputs.h"
#include "compiler/Import/Onnx/Walker.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {
namespace {

/// Whether an input or a node of `graph` itself gives the value `name`.
bool hasValue(const onnx::GraphProto &graph, const std::string &name) {
  return llvm::any_of(
             graph.input(),
             [&](const auto &input) { return input.name() == name; }) ||
         llvm::any_of(graph.node(), [&](const onnx::NodeProto &node) {
           return llvm::is_contained(node.output(), name);
         });
}

/// The values in `stops` if there are any, else the graph's outputs. Each once.
Names outputNames(const onnx::GraphProto &graph, ArrayRef<std::string> stops) {
  llvm::SetVector<StringRef> names;
  for (const std::string &name : stops) {
    require(hasValue(graph, name),
            "--stop-at names '{}', but no node of the model's graph has such "
            "an output",
            name);
    names.insert(name);
  }
  if (stops.empty())
    for (const onnx::ValueInfoProto &output : graph.output())
      names.insert(output.name());
  require(!names.empty(), "the model has no output");
  return Names(names.getArrayRef());
}

class Importer {
public:
  Importer(ModelFile &file, func::FuncOp function, OpenDimensions &open,
           const ImportOptions &options)
      : file(file), options(options), function(function),
        graph(function.addEntryBlock(), function.getLoc(), open) {}

  void run(const Names &outputs, function_ref<ArrayRef<ModelInput>()> bound) {
    Walker walker(file, graph, outputs);
    // A stream's runs are short, so most of their time goes to reading weights.
    walker.narrowsWeights = !options.states.empty();
    llvm::StringMap<Item> inputs;
    for (const ModelInput &input : bound())
      inputs[input.name] = addInput(input);
    addOutputs(outputs, walker.run(inputs));
    markLentPorts(outputs);
  }

private:
  void locate(StringRef name) {
    graph.builder.setLoc(NameLoc::get(graph.builder.getStringAttr(name)));
  }

  PortAttr port(StringRef name, ElementType type) {
    return PortAttr::get(function.getContext(),
                         graph.builder.getStringAttr(name),
                         type != ElementType::Bool && isUnsigned(type),
                         tilewright::isCoded(type) ? int64_t(type) : 0);
  }

  Tensor addInput(const ModelInput &input) try {
    locate(input.name);
    if (input.frozen) {
      elementCount(input.shape);
      ArrayRef bytes(reinterpret_cast<const char *>(input.frozen->data()),
                     input.frozen->size());
      return graph.constant(input.type, asShape(input.shape),
                            copyToBlob(bytes));
    }
    unsigned position = function.getNumArguments();
    Shape shape = graph.open.shapeOfInput(position);
    elementsIn(shape);
    (void)function.insertArgument(
        position,
        tensorType(shape, toMlirType(input.type, function.getContext())), {},
        graph.builder.getLoc());
    function.setArgAttr(position, portAttrName, port(input.name, input.type));
    Tensor tensor =
        graph.fromStored(function.getArgument(position), input.type);
    arguments.push_back({input.name, tensor});
    return tensor;
  } catch (const Error &error) {
    refuse("input '{}': {}", input.name, error.what());
  }

  void addOutputs(const Names &names, const Tensors &outputs) {
    SmallVector<Value> results;
    SmallVector<NamedTensor> named;
    for (auto [name, output] : llvm::zip_equal(names, outputs)) {
      named.push_back({name.str(), output});
      locate(name);
      results.push_back(graph.toStored(output));
    }
    tieStates(function, options.states, arguments, named, results);
    func::ReturnOp::create(graph.builder, results);
    function.setType(graph.builder.getFunctionType(function.getArgumentTypes(),
                                                   ValueRange(results)));
    for (auto [position, name, output] : llvm::enumerate(names, outputs))
      function.setResultAttr(position, portAttrName, port(name, output.type()));
  }

  void markLentPorts(const Names &outputs) {
    const onnx::GraphProto &source = file.model().graph();
    llvm::StringSet<> lent;
    for (const auto *ports : {&source.input(), &source.output()})
      for (const onnx::ValueInfoProto &port : *ports)
        if (port.type().denotation() == "tilewright.lent")
          lent.insert(port.name());
    UnitAttr mark = graph.builder.getUnitAttr();
    for (auto [position, argument] : llvm::enumerate(arguments))
      if (lent.contains(argument.name))
        function.setArgAttr(position, lentAttrName, mark);
    for (auto [position, name] : llvm::enumerate(outputs))
      if (lent.contains(name))
        function.setResultAttr(position, lentAttrName, mark);
  }

  ModelFile &file;
  const ImportOptions &options;
  func::FuncOp function;
  Graph graph;
  SmallVector<NamedTensor> arguments;
};

} // namespace

OwningOpRef<ModuleOp> importOnnx(const std::filesystem::path &path,
                                 const ImportOptions &options,
                                 MLIRContext &context) {
  ModelFile file(path);
  try {
    const onnx::GraphProto &source = file.model().graph();
    Names outputs = outputNames(source, options.stops);
    OpenDimensions open;
    // Unsupported operators are reported before any flag is asked for.
    std::optional<std::vector<ModelInput>> inputs;
    auto bound = [&]() -> ArrayRef<ModelInput> {
      if (!inputs)
        for (const ModelInput &input :
             inputs.emplace(bindInputs(source, options)))
          if (!input.frozen)
            open.addInput(input.name, input.type, input.shape, input.names,
                          options);
      return *inputs;
    };
    return open.import(context, [&](func::FuncOp function) {
      Importer(file, function, open, options).run(outputs, bound);
    });
  } catch (const Error &error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

} // namespace mlir::tw
