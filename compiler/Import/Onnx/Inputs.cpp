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
                  const char *flag, const char *what) {
  for (const auto &[name, value] : given)
    require(known.contains(name), "{} names '{}', but the model's {} are: {}",
            flag, name, what,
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
    if (dim.dim_param().empty())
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

/// Adds to `missing` the flags that would settle what `bindings` leave open.
Shape resolve(const Declared &input, const Bindings &bindings,
              std::vector<std::string> &missing) {
  auto ask = [&](const std::string &flag) {
    if (!llvm::is_contained(missing, flag))
      missing.push_back(flag);
  };
  if (!input.type().tensor_type().has_shape())
    ask(fmt::format("--shape {}=NxM", input.name()));
  if (llvm::any_of(dimensionsOf(input), [](const Dimension &dim) {
        return !isFixed(dim) && dim.dim_param().empty();
      })) {
    ask(fmt::format("--shape {}={}", input.name(), spellDeclared(input)));
    return {};
  }
  Shape shape;
  for (const Dimension &dim : dimensionsOf(input)) {
    if (isFixed(dim))
      shape.push_back(dim.dim_value());
    else if (bindings.contains(dim.dim_param()))
      shape.push_back(bindings.at(dim.dim_param()));
    else
      ask(fmt::format("--dim {}=N", dim.dim_param()));
  }
  return shape;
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
  for (const Declared &input : graph.input()) {
    if (weights.contains(input.name()))
      continue;
    require(names.insert(input.name()).second, "two inputs are named '{}'",
            input.name());
    declared.push_back(&input);
    for (const Dimension &dim : dimensionsOf(input))
      if (!dim.dim_param().empty())
        openDims.insert(dim.dim_param());
  }
  requireKnown(options.shapes, names, "--shape", "inputs");
  requireKnown(options.constants, names, "--const", "inputs");
  requireKnown(options.dims, openDims, "--dim", "open dimensions");

  std::vector<ModelInput> inputs;
  Bindings bindings = options.dims;
  std::map<std::string, Shape> shapes = options.shapes;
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
  std::vector<std::string> missing;
  std::string firstOpen;
  for (auto [input, bound] : llvm::zip_equal(declared, inputs)) {
    if (missing.empty())
      firstOpen = bound.name;
    bound.shape = shapes.contains(bound.name)
                      ? shapes[bound.name]
                      : resolve(*input, bindings, missing);
  }
  require(missing.empty(),
          "input '{}' has an open dimension; give all that the model leaves "
          "open with {}",
          firstOpen, fmt::join(missing, " "));
  return inputs;
}

} // namespace mlir::tw
