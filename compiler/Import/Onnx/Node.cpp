// Checked access to a node's inputs and attributes.

#include "compiler/Import/Onnx/Node.h"

#include "compiler/Import/Onnx/ModelFile.h"

#include "llvm/ADT/StringExtras.h"

#include <onnx/onnx_pb.h>

namespace mlir::tw {

using Kind = onnx::AttributeProto;

size_t Node::outputCount() const { return proto.output_size(); }

Tensor Node::input(size_t position) const {
  Tensor tensor = optionalInput(position);
  require(bool(tensor), "input {} is missing", position);
  return tensor;
}

Tensor Node::optionalInput(size_t position) const {
  return position < operands.size() ? operands[position] : Tensor();
}

Tensors Node::inputs() const {
  Tensors all{input(0)};
  while (all.size() < operands.size())
    all.push_back(input(all.size()));
  return all;
}

const onnx::AttributeProto *Node::find(StringRef name) const {
  for (const onnx::AttributeProto &attribute : proto.attribute())
    if (attribute.name() == name)
      return &attribute;
  return nullptr;
}

const onnx::AttributeProto &Node::get(StringRef name, int type) const {
  const onnx::AttributeProto *attribute = find(name);
  require(attribute != nullptr, "the attribute '{}' is missing", name.str());
  require(attribute->type() == type || !attribute->has_type(),
          "expected the attribute '{}' to be {}, found {}", name.str(),
          Kind::AttributeType_Name(type),
          Kind::AttributeType_Name(attribute->type()));
  return *attribute;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : get(name, Kind::INT).i();
}

double Node::real(StringRef name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : get(name, Kind::FLOAT).f();
}

Integers Node::integers(StringRef name,
                        std::optional<Integers> fallback) const {
  return fallback && !has(name)
             ? *fallback
             : Integers(llvm::iterator_range(get(name, Kind::INTS).ints()));
}

Reals Node::reals(StringRef name, std::optional<Reals> fallback) const {
  return fallback && !has(name)
             ? *fallback
             : Reals(llvm::iterator_range(get(name, Kind::FLOATS).floats()));
}

Tensor Node::tensor(StringRef name) const {
  if (has(name) && find(name)->has_sparse_tensor())
    return file.load(owner, find(name)->sparse_tensor());
  return file.load(owner, get(name, Kind::TENSOR).t());
}

std::string Node::text(StringRef name) const {
  return get(name, Kind::STRING).s();
}

std::vector<std::string> Node::texts(StringRef name) const {
  if (!has(name))
    return {};
  const auto &values = get(name, Kind::STRINGS).strings();
  return {values.begin(), values.end()};
}

std::string Node::choice(StringRef name, ArrayRef<StringRef> choices) const {
  std::string value = has(name) ? get(name, Kind::STRING).s() : "";
  if (value.empty())
    return choices.front().str();
  require(llvm::is_contained(choices, value),
          "expected the attribute '{}' to be one of {}, found '{}'", name.str(),
          llvm::join(choices, ", "), value);
  return value;
}

std::optional<Integers> Node::list(StringRef name, size_t position) const {
  if (has(name))
    return integers(name);
  if (Tensor given = optionalInput(position))
    return given.integers();
  return std::nullopt;
}

Shape Node::extents(StringRef name, size_t position) const {
  if (has(name))
    return asShape(integers(name));
  Tensor given = optionalInput(position);
  return given ? given.extents() : Shape();
}

int64_t soleInteger(const Tensor &tensor) {
  require(tensor.size() == 1, "expected one value, found the shape {}",
          spell(tensor.shape()));
  return tensor.integers().front();
}

double soleReal(const Tensor &tensor) {
  require(tensor.size() == 1, "expected one value, found the shape {}",
          spell(tensor.shape()));
  return tensor.reals().front();
}

} // namespace mlir::tw
