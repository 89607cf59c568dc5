// Applies --shape, --dim and --const to a graph's declared inputs.

#include "compiler/Import/Onnx/Inputs.h"

#include "compiler/Import/Onnx/ModelFile.h"

#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <set>

namespace mlir::tw {
namespace {

using Declared = onnx::ValueInfoProto;
using Dimension = onnx::TensorShapeProto::Dimension;
using Bindings = std::map<std::string, int64_t>;

const auto &dimensionsOf(const Declared &input) {
  return input.type().tensor_type().shape().dim();
}

bool isFixed(const Dimension &dim) {
  return dim.has_dim_value() && dim.dim_value() >= 0;
}

/// Exporters write `?` or `-1` for a dimension that they have no name for.
std::string nameOf(const Dimension &dim) {
  return dim.dim_param() == "?" || dim.dim_param() == "-1" ? ""
                                                           : dim.dim_param();
}

std::string spellDeclared(const Declared &input) {
  std::vector<std::string> parts;
  for (const Dimension &dim : dimensionsOf(input))
    parts.push_back(isFixed(dim)              ? std::to_string(dim.dim_value())
                    : dim.dim_param().empty() ? "?"
                                              : dim.dim_param());
  return parts.empty() ? "scalar" : fmt::format("{}", fmt::join(parts, "x"));
}

template <typename Map>
void requireKnown(const Map &given, const std::set<std::string> &known,
                  const char *flag, const char *what,
                  const std::set<std::string> &aliases = {}) {
  for (const auto &[name, value] : given)
    require(known.contains(name) || aliases.contains(name),
            "{} names '{}', but the model's {} are: {}", flag, name, what,
            known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", ")));
}

/// Checks a given shape, and notes the extents of the named dimensions in it.
void learn(const Declared &input, ArrayRef<int64_t> shape, const Bindings &dims,
           Bindings &bindings) {
  if (!input.type().tensor_type().has_shape())
    return;
  bool fits = std::ssize(shape) == dimensionsOf(input).size();
  for (auto [dim, extent] : llvm::zip(dimensionsOf(input), shape)) {
    fits &= !isFixed(dim) || dim.dim_value() == extent;
    if (nameOf(dim).empty())
      continue;
    bindings.emplace(dim.dim_param(), extent);
    require(!dims.contains(dim.dim_param()) ||
                dims.at(dim.dim_param()) == extent,
            "input '{}' has the shape {} and was given {}, but --dim gives "
            "'{}' another extent; drop one of the flags",
            input.name(), spellDeclared(input), spell(shape), dim.dim_param());
  }
  require(fits, "input '{}' has the shape {}, but was given {}", input.name(),
          spellDeclared(input), spell(shape));
}

/// Leaves open what `bindings` do not settle.
void resolve(const Declared &input, const Bindings &bindings,
             ModelInput &bound) {
  require(input.type().tensor_type().has_shape(),
          "input '{0}' declares no shape; give it with --shape {0}=NxM",
          input.name());
  for (auto [axis, dim] : llvm::enumerate(dimensionsOf(input))) {
    auto given = bindings.find(placeName(input.name(), axis));
    if (given == bindings.end())
      given = bindings.find(dim.dim_param());
    bound.shape.push_back(isFixed(dim)              ? dim.dim_value()
                          : given != bindings.end() ? given->second
                                                    : ShapedType::kDynamic);
    bound.names.push_back(nameOf(dim));
  }
}

ElementType typeOf(const Declared &input) try {
  require(input.type().has_tensor_type(),
          "only tensors are supported, not sequences, maps or optionals");
  return fromOnnxType(input.type().tensor_type().elem_type());
} catch (const Error &error) {
  refuse("input '{}': {}", input.name(), error.what());
}

} // namespace

std::vector<ModelInput> bindInputs(const onnx::GraphProto &graph,
                                   const ImportOptions &options) {
  std::set<std::string> weights;
  for (const onnx::TensorProto &weight : graph.initializer())
    weights.insert(weight.name());
  for (const onnx::SparseTensorProto &weight : graph.sparse_initializer())
    weights.insert(weight.values().name());
  std::vector<const Declared *> declared;
  std::set<std::string> names;
  std::set<std::string> openDims;
  std::set<std::string> aliases;
  for (const Declared &input : graph.input()) {
    if (weights.contains(input.name()))
      continue;
    require(names.insert(input.name()).second, "two inputs are named '{}'",
            input.name());
    declared.push_back(&input);
    for (auto [axis, dim] : llvm::enumerate(dimensionsOf(input)))
      if (!isFixed(dim)) {
        std::string place = placeName(input.name(), axis);
        openDims.insert(nameOf(dim).empty() ? place : nameOf(dim));
        aliases.insert({place, dim.dim_param()});
      }
  }
  requireKnown(options.shapes, names, "--shape", "inputs");
  requireKnown(options.constants, names, "--const", "inputs");
  requireKnown(options.dims, openDims, "--dim", "open dimensions", aliases);
  requireKnown(options.bounds, openDims, "--dim", "open dimensions", aliases);
  requireKnown(options.typical, openDims, "--typical", "open dimensions",
               aliases);

  std::vector<ModelInput> inputs;
  Bindings bindings = options.dims;
  std::map<std::string, Integers> shapes = options.shapes;
  for (const Declared *input : declared) {
    ModelInput &bound = inputs.emplace_back(input->name(), typeOf(*input));
    if (options.constants.contains(bound.name)) {
      Array array = options.constants.at(bound.name)(bound.type);
      shapes[bound.name] = array.shape;
      bound.frozen = std::move(array.bytes);
    }
    if (shapes.contains(bound.name))
      learn(*input, shapes[bound.name], options.dims, bindings);
  }
  for (auto [input, bound] : llvm::zip_equal(declared, inputs)) {
    if (shapes.contains(bound.name))
      bound.shape = shapes[bound.name];
    else
      resolve(*input, bindings, bound);
  }
  return inputs;
}

} // namespace mlir::tw
