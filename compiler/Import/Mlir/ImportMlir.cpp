// Picks the function to compile, and gives its arguments and results names and
// shapes.

#include "compiler/Import/Mlir/ImportMlir.h"

#include "compiler/Import/Mlir/LowerTosa.h"
#include "compiler/Import/Mlir/Parse.h"
#include "compiler/Import/Mlir/SourceError.h"
#include "compiler/Import/Mlir/Translate.h"
#include "dialects/Tilewright.h"
#include "runtime/Base/Text.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/StringSet.h"

#include <fmt/ranges.h>

namespace mlir::tw {
namespace {

constexpr StringLiteral nameAttrName = "tw.name";

func::FuncOp findEntry(ModuleOp module) {
  SmallVector<func::FuncOp> candidates;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    if (function.getName() == "main")
      return function;
    if (function.isPublic())
      candidates.push_back(function);
  }
  require(candidates.size() == 1,
          "expected a func.func named @main, or a single public one; found {} "
          "public functions",
          candidates.size());
  return candidates.front();
}

/// An argument or a result, as the function declares it.
struct Port {
  std::string name;
  Type declared;

  ElementType type() const {
    bool isUnsigned = getElementTypeOrSelf(declared).isUnsignedInteger();
    return toElementType(
        toMlirType(elementTypeOf(declared), declared.getContext()), isUnsigned);
  }

  PortAttr attribute() const {
    MLIRContext *context = declared.getContext();
    return PortAttr::get(context, StringAttr::get(context, name),
                         type() != ElementType::Bool && isUnsigned(type()),
                         /*code=*/0);
  }
};

/// Ports without a name are numbered after `kind`.
SmallVector<Port> portsOf(TypeRange types, ArrayAttr attributes,
                          const char *kind) {
  SmallVector<Port> ports;
  llvm::StringSet<> names;
  for (auto [position, type] : llvm::enumerate(types)) {
    elementTypeOf(type);
    Port &port = ports.emplace_back(fmt::format("{}{}", kind, position), type);
    if (Attribute given =
            attributes
                ? cast<DictionaryAttr>(attributes[position]).get(nameAttrName)
                : Attribute()) {
      auto name = dyn_cast<StringAttr>(given);
      require(name && !name.empty(), "the {} of {} must be a string, not empty",
              nameAttrName.str(), port.name);
      port.name = name.str();
    }
    require(names.insert(port.name).second, "two {}s are named '{}'", kind,
            port.name);
  }
  return ports;
}

template <typename Map>
void requireKnown(const Map &given, ArrayRef<Port> inputs, const char *flag) {
  SmallVector<std::string> names =
      llvm::map_to_vector(inputs, [](const Port &port) { return port.name; });
  for (const auto &[name, value] : given)
    require(llvm::is_contained(names, name),
            "{} names '{}', but the function's inputs are: {}", flag, name,
            names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", ")));
}

/// With kDynamic where it is open.
Integers inputShape(const Port &input, const ImportOptions &options) {
  if (auto given = options.shapes.find(input.name);
      given != options.shapes.end())
    return given->second;
  auto tensor = dyn_cast<TensorType>(input.declared);
  require(!tensor || tensor.hasRank(),
          "input '{0}': {1} has no rank; give its shape with --shape {0}=NxM",
          input.name, spell(input.declared));
  Integers shape(tensor ? tensor.getShape() : ArrayRef<int64_t>());
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (auto given = options.dims.find(placeName(input.name, axis));
        given != options.dims.end())
      extent = given->second;
  return shape;
}

template <typename Map>
void requireOpen(const Map &given, ArrayRef<Port> inputs, const char *flag) {
  SmallVector<std::string> names;
  for (const Port &input : inputs)
    if (auto tensor = dyn_cast<RankedTensorType>(input.declared))
      for (int64_t axis : llvm::seq(tensor.getRank()))
        if (tensor.isDynamicDim(axis))
          names.push_back(placeName(input.name, axis));
  for (const auto &[name, value] : given)
    require(llvm::is_contained(names, name),
            "{} names '{}', but the function's open dimensions are: {}", flag,
            name,
            names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", ")));
}

/// Freezes the input, or makes it an argument of `function`.
Tensor addInput(Graph &graph, func::FuncOp function, const Port &input,
                const ImportOptions &options) try {
  graph.builder.setLoc(NameLoc::get(graph.builder.getStringAttr(input.name)));
  ElementType type = elementTypeOf(input.declared);
  if (options.constants.contains(input.name)) {
    Array array = options.constants.at(input.name)(input.type());
    requireFit(graph, asShape(array.shape), input.declared);
    ArrayRef bytes(reinterpret_cast<const char *>(array.bytes.data()),
                   array.bytes.size());
    return graph.constant(type, asShape(array.shape), copyToBlob(bytes));
  }
  unsigned position = function.getNumArguments();
  Shape shape = graph.open.shapeOfInput(position);
  elementsIn(shape);
  requireFit(graph, shape, input.declared);
  (void)function.insertArgument(
      position, tensorType(shape, toMlirType(type, function.getContext())), {},
      graph.builder.getLoc());
  function.setArgAttr(position, portAttrName, input.attribute());
  return graph.fromStored(function.getArgument(position), type);
} catch (const Error &error) {
  refuse("input '{}': {}", input.name, error.what());
}

/// Shows TOSA's shape inference the shapes that the arguments really have.
/// Other operations go on seeing the declared types.
void refineArguments(func::FuncOp source, ArrayRef<Tensor> arguments) {
  OpBuilder builder(source.getBody());
  for (auto [argument, given] :
       llvm::zip_equal(source.getArguments(), arguments)) {
    auto declared = dyn_cast<TensorType>(argument.getType());
    if (!declared || declared.hasStaticShape())
      continue;
    Value refined = tensor::CastOp::create(
        builder, source.getLoc(),
        declared.clone(cast<ShapedType>(given.value().getType()).getShape()),
        argument);
    Value(argument).replaceUsesWithIf(refined, [](OpOperand &use) {
      return isa<tosa::TosaDialect>(use.getOwner()->getDialect());
    });
  }
}

OwningOpRef<ModuleOp> translate(ModuleOp module, func::FuncOp source,
                                const ImportOptions &options) {
  SmallVector<Port> inputs =
      portsOf(source.getArgumentTypes(), source.getArgAttrsAttr(), "input");
  SmallVector<Port> outputs =
      portsOf(source.getResultTypes(), source.getResAttrsAttr(), "output");
  require(!outputs.empty(), "the function has no result");
  require(options.states.empty(), "--state takes only ONNX models");
  require(options.stops.empty(), "MLIR's values have no names for --stop-at; "
                                 "return the value from the function");
  requireKnown(options.shapes, inputs, "--shape");
  requireKnown(options.constants, inputs, "--const");

  requireOpen(options.dims, inputs, "--dim");
  requireOpen(options.bounds, inputs, "--dim");
  requireOpen(options.typical, inputs, "--typical");
  OpenDimensions open;
  for (const Port &input : inputs)
    if (!options.constants.contains(input.name))
      open.addInput(input.name, input.type(), inputShape(input, options), {},
                    options);

  return open.import(*module.getContext(), [&](func::FuncOp function) {
    Graph graph(function.addEntryBlock(), function.getLoc(), open);
    Results arguments;
    for (const Port &input : inputs)
      arguments.push_back(addInput(graph, function, input, options));
    refineArguments(source, arguments);
    lowerTosa(module);
    SmallVector<Value> results = llvm::map_to_vector(
        translateFunction(graph, source, arguments),
        [&](const Tensor &result) { return graph.toStored(result); });
    results.append(graph.assertions);
    func::ReturnOp::create(graph.builder, results);
    function.setType(graph.builder.getFunctionType(function.getArgumentTypes(),
                                                   ValueRange(results)));
    for (auto [position, output] : llvm::enumerate(outputs))
      function.setResultAttr(position, portAttrName, output.attribute());
  });
}

/// Bytecode keeps the places in the text that it was made from.
std::string spellPlace(const std::filesystem::path &path, Location location) {
  std::string position = spellPosition(location);
  if (position.empty())
    return path.string();
  std::string file =
      location->findInstanceOf<FileLineColLoc>().getFilename().str();
  return fmt::format("{}{}:{}", file == path ? "" : path.string() + ": ", file,
                     position);
}

} // namespace

bool isMlirFile(const std::filesystem::path &path) {
  return tilewright::hasExtension(path, ".mlir") ||
         tilewright::hasExtension(path, ".mlirbc");
}

OwningOpRef<ModuleOp> importMlir(const std::filesystem::path &path,
                                 const ImportOptions &options,
                                 MLIRContext &context) try {
  OwningOpRef<ModuleOp> source = parseMlir(path, context);
  func::FuncOp entry =
      blaming(UnknownLoc::get(&context), [&] { return findEntry(*source); });
  return blaming(entry.getLoc(),
                 [&] { return translate(*source, entry, options); });
} catch (const SourceError &error) {
  refuse("{}: {}", spellPlace(path, error.location), error.what());
}

} // namespace mlir::tw
