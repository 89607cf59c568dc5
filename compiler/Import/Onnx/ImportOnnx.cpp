// Builds the model's function: its arguments, its body and its results.

#include "compiler/Import/Import.h"

#include "compiler/Import/Onnx/Inputs.h"
#include "compiler/Import/Onnx/Walker.h"
#include "dialects/Tilewright.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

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
  Importer(ModelFile &file, func::FuncOp function)
      : file(file), function(function),
        graph(function.addEntryBlock(), function.getLoc()) {}

  void run(const ImportOptions &options) {
    const onnx::GraphProto &source = file.model().graph();
    Names outputs = outputNames(source, options.stops);
    Walker walker(file, graph, outputs);
    llvm::StringMap<Item> inputs;
    for (const ModelInput &input : bindInputs(source, options))
      inputs[input.name] = addInput(input);
    addOutputs(outputs, walker.run(inputs));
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

  Tensor addInput(const ModelInput &input) try {
    locate(input.name);
    elementCount(input.shape);
    if (input.frozen) {
      ArrayRef bytes(reinterpret_cast<const char *>(input.frozen->data()),
                     input.frozen->size());
      return graph.constant(input.type, input.shape, copyToBlob(bytes));
    }
    unsigned position = function.getNumArguments();
    (void)function.insertArgument(
        position,
        RankedTensorType::get(input.shape,
                              toMlirType(input.type, function.getContext())),
        {}, graph.builder.getLoc());
    function.setArgAttr(position, portAttrName, port(input.name, input.type));
    return graph.fromStored(function.getArgument(position), input.type);
  } catch (const Error &error) {
    refuse("input '{}': {}", input.name, error.what());
  }

  void addOutputs(const Names &names, const Tensors &outputs) {
    SmallVector<Value> results;
    for (auto [name, output] : llvm::zip_equal(names, outputs)) {
      locate(name);
      results.push_back(graph.toStored(output));
    }
    func::ReturnOp::create(graph.builder, results);
    function.setType(graph.builder.getFunctionType(function.getArgumentTypes(),
                                                   ValueRange(results)));
    for (auto [position, name, output] : llvm::enumerate(names, outputs))
      function.setResultAttr(position, portAttrName, port(name, output.type()));
  }

  ModelFile &file;
  func::FuncOp function;
  Graph graph;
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
